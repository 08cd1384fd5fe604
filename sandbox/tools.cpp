#include "sandbox/tools.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTools{
    "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "prometheus", "kubectl", "helm"};

}  // namespace

Result<> linkTools(const Layout& layout) {
  auto folders = split(environmentVariable("PATH"), ':');
  folders.insert(folders.begin(), buildFolder() / "tools/bin");
  for (const char* tool : kTools) {
    const auto folder = std::ranges::find_if(
        folders, [&](const std::string& each) { return access((fs::path(each) / tool).c_str(), X_OK) == 0; });
    if (folder == folders.end()) return fail(fmt::format("{} is not installed; run \"make build\"", tool));
    fs::create_symlink(fs::absolute(fs::path(*folder) / tool), layout.path(std::string("bin/") + tool));
  }
  return {};
}

Result<std::string> runTool(const Layout& layout, std::vector<std::string> arguments) {
  arguments.front() = layout.path("bin/" + arguments.front());
  Command command{arguments,
                  {{"KUBECONFIG", layout.path("kubeconfig")}, {"KUBECACHEDIR", layout.path("run/kubectl")}}};
  for (const char* home : {"HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"})
    command.environment[home] = layout.path("helm");
  return runProcess(command, 2min);
}

}  // namespace trimtab::sandbox
