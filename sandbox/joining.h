// Makes a sandbox a member of another's operator, in the way that docs/platform/clusters.md gives for real
// clusters.
#pragma once

#include <nlohmann/json.hpp>

#include "sandbox/bring_up.h"

namespace trimtab::sandbox {

class Joining {
 public:
  // All three must outlive it.
  Joining(const Layout& member, const std::string& source, const BringUpOptions& options)
      : member_(member),
        home_(options.homeFolder.empty() ? member.root() : options.homeFolder),
        source_(source),
        options_(options) {}

  // It must come first, and changes nothing.
  Result<> check();
  // Gives the member the same access token and the same buckets.
  Result<> shareGoogle() const;
  Result<> applyPools() const;
  // Lists the member in the other's release, and returns when its operator has the member in reach.
  Result<> introduce() const;

 private:
  Result<> readPools();
  Result<> listInRelease() const;
  Result<> awaitOperator() const;

  const Layout& member_;
  Layout home_;
  const std::string& source_;
  const BringUpOptions& options_;
  Json pools_ = Json::array();
};

}  // namespace trimtab::sandbox
