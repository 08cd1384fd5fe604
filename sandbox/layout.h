// Where one sandbox keeps its files, and where its servers listen.
#pragma once

#include <filesystem>
#include <string>

#include "base/json.h"
#include "clients/kube/config.h"

namespace trimtab::sandbox {

inline constexpr const char* kProject = "sandbox";
inline constexpr const char* kRegion = "us-central1";
inline constexpr const char* kZone = "us-central1-a";  // unless a pool lists others
inline constexpr const char* kCluster = "projects/sandbox/locations/us-central1/clusters/sandbox";

class Layout {
 public:
  explicit Layout(const std::string& folder);

  std::string path(const std::string& relative) const { return (root_ / relative).string(); }
  std::string root() const { return root_.string(); }

  // A member has no operator. Its pools are in the sandbox whose folder is `home`.
  Result<> recordMembership(const std::string& home, const std::string& name) const;
  bool isMember() const { return !homeFolder().empty(); }
  std::string homeFolder() const;
  // Returns "local" unless it is a member.
  std::string clusterName() const;

  // Picks a free port for each server, and records them in endpoints.json.
  Result<> chooseEndpoints();
  Result<> loadEndpoints();
  std::string url(const std::string& server) const { return endpoints_.at(server); }
  std::string address(const std::string& server) const;
  std::string port(const std::string& server) const;

  Result<kube::Config> adminConfig() const;

 private:
  std::filesystem::path root_;
  Labels endpoints_;
};

// The folder that holds bin/, lib/ and tools/.
std::filesystem::path buildFolder();
// Each pod preloads this library, which confines it to a loopback address of its own.
std::filesystem::path podNetworkLibrary();

}  // namespace trimtab::sandbox
