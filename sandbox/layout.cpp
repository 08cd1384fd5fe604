#include "sandbox/layout.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "clients/http/ports.h"

namespace trimtab::sandbox {

namespace fs = std::filesystem;

Layout::Layout(const std::string& folder) : root_(fs::weakly_canonical(fs::absolute(folder))) {}

Result<> Layout::recordMembership(const std::string& home, const std::string& name) const {
  if (auto written = writeFile(path("run/name"), name); !written) return written;
  return writeFile(path("run/home"), home);
}

std::string Layout::homeFolder() const { return readFile(path("run/home")).value_or(""); }

std::string Layout::clusterName() const { return readFile(path("run/name")).value_or("local"); }

Result<> Layout::chooseEndpoints() {
  Labels schemes{{"etcd", "https"},    {"etcd-peer", "https"}, {"apiserver", "https"},
                 {"kubelet", "https"}, {"cloud", "http"},      {"prometheus", "http"}};
  schemes.insert(isMember() ? std::pair{"link", "https"} : std::pair{"operator", "http"});
  for (const auto& [server, scheme] : schemes) {
    const auto free = http::freeLoopbackPort();
    if (!free) return fail(free.error());
    endpoints_[server] = fmt::format("{}://127.0.0.1:{}", scheme, *free);
  }
  return writeFile(path("endpoints.json"), dumpJson(endpoints_, 2));
}

Result<> Layout::loadEndpoints() {
  const auto text = readFile(path("endpoints.json"));
  if (!text)
    return fail(fmt::format("there is no sandbox in {}; start one with \"trimtab-sandbox up\"", root()));
  endpoints_ = labelsAt(parseJson(*text).value_or(Json()), {});
  return {};
}

std::string Layout::address(const std::string& server) const {
  return url(server).substr(url(server).rfind('/') + 1);
}

std::string Layout::port(const std::string& server) const {
  return url(server).substr(url(server).rfind(':') + 1);
}

Result<kube::Config> Layout::adminConfig() const { return kube::loadKubeconfig(path("kubeconfig")); }

fs::path buildFolder() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

fs::path podNetworkLibrary() { return buildFolder() / "lib/libtrimtab-pod-network.so"; }

}  // namespace trimtab::sandbox
