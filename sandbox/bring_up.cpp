#include "sandbox/bring_up.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/text.h"
#include "sandbox/components.h"
#include "sandbox/deployment.h"
#include "sandbox/identities.h"

namespace trimtab::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::array kTools{
    "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "prometheus", "kubectl", "helm"};
constexpr std::array kOwnFolders{"bin", "dns",  "etcd",       "helm", "logs",
                                 "pki", "pods", "prometheus", "run",  "volumes"};

// Removes only what an earlier sandbox made, and refuses a folder in which that could be someone else's.
Result<> prepareFolder(const Layout& layout) {
  const bool reused = fs::exists(layout.path("endpoints.json"));
  for (const char* folder : kOwnFolders) {
    if (!reused && fs::exists(layout.path(folder))) {
      return fail(fmt::format("{} exists and is not a sandbox's; give --dir a new or empty folder",
                              layout.path(folder)));
    }
  }
  for (const char* folder : kOwnFolders) {
    fs::remove_all(layout.path(folder));
    fs::create_directories(layout.path(folder));
  }
  return {};
}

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

Result<> start(const Layout& layout, const std::vector<std::string>& names) {
  for (const auto stage : {startComponent, waitUntilReady}) {
    for (const std::string& name : names) {
      if (auto done = stage(layout, name); !done) return done;
    }
  }
  return {};
}

}  // namespace

Result<> bringUp(Layout& layout, const std::string& source, const BringUpOptions& options) {
  const std::string chart = source + "/charts/trimtab";
  const std::string& poolsFile = options.poolsFile;
  if (std::ranges::any_of(kComponents, [&](const char* name) { return isRunning(layout, name); })) {
    return fail(fmt::format("a sandbox is already running in {}; stop it with \"trimtab-sandbox down\"",
                            layout.root()));
  }
  const auto tool = [&](const std::vector<std::string>& arguments) {
    return outcomeOf(runTool(layout, arguments));
  };
  // The controller manager starts after the chart, or its garbage collector would be slow to learn of the
  // CRDs.
  const std::vector<std::function<Result<>()>> stages{
      [&] { return outcomeOf(readFile(poolsFile)); },
      [&] { return prepareFolder(layout); },
      [&] { return layout.chooseEndpoints(); },
      [&] { return linkTools(layout); },
      [&] { return createIdentities(layout); },
      [&] { return configureComponents(layout, options.audit); },
      [&] { return writeFile(layout.path("run/values.json"), dumpJson(chartValues(layout), 2)); },
      [&] { return start(layout, {"etcd", "apiserver"}); },
      [&] {
        return tool({"helm", "install", "trimtab", chart, "--namespace", kOperatorNamespace,
                     "--create-namespace", "--values", layout.path("run/values.json")});
      },
      [&] {
        return tool({"kubectl", "apply", "--server-side", "--filename", source + "/sandbox/crds.yaml"});
      },
      [&] {
        return options.autopilot
                   ? tool({"kubectl", "apply", "--filename", source + "/sandbox/autopilot.yaml"})
                   : Result<>();
      },
      [&] { return tool({"kubectl", "wait", "--for=condition=Established", "crd", "--all"}); },
      [&] { return tool({"kubectl", "apply", "--filename", poolsFile}); },
      [&] { return start(layout, {"controller-manager", "scheduler", "stand-ins", "prometheus"}); },
      [&] { return start(layout, {"operator"}); },
      [&] { return tool({"kubectl", "wait", "--for=create", "serviceaccount/default", "--timeout=90s"}); },
      [&] {
        return tool({"kubectl", "wait", "--for=jsonpath={.status.nodes}", "acceleratorpools", "--all",
                     "--timeout=90s"});
      }};
  for (const auto& stage : stages) {
    if (auto done = stage(); !done) {
      bringDown(layout);
      return done;
    }
  }
  return {};
}

// Only the operator and the stand-ins have anything to tidy; the API server would wait a minute for its
// watches.
void bringDown(const Layout& layout) {
  for (const std::string name : kComponents | std::views::reverse) {
    stopComponent(layout, name, name == "operator" || name == "stand-ins" ? 10s : 0s);
  }
}

}  // namespace trimtab::sandbox
