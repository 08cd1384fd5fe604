#include "sandbox/bring_up.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "sandbox/components.h"
#include "sandbox/deployment.h"
#include "sandbox/identities.h"
#include "sandbox/joining.h"
#include "sandbox/tools.h"

namespace trimtab::sandbox {
namespace {

namespace fs = std::filesystem;

constexpr std::array kOwnFolders{"bin", "buckets", "dns",        "etcd", "helm",   "logs",
                                 "pki", "pods",    "prometheus", "run",  "volumes"};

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

Result<> start(const Layout& layout, const std::vector<std::string>& names) {
  for (const auto stage : {startComponent, waitUntilReady}) {
    for (const std::string& name : names) {
      if (auto done = stage(layout, name); !done) return done;
    }
  }
  return {};
}

using Stages = std::vector<std::function<Result<>()>>;

Result<> tool(const Layout& layout, const std::vector<std::string>& arguments) {
  return outcomeOf(runTool(layout, arguments));
}

// The controller manager must start after the chart, or its garbage collector would be slow to learn of the
// CRDs.
Stages controlPlaneStages(Layout& layout, const std::string& source, const BringUpOptions& options) {
  return {[&] { return layout.chooseEndpoints(); },
          [&] { return linkTools(layout); },
          [&] { return createIdentities(layout); },
          [&] { return configureComponents(layout, options.audit); },
          [&] { return writeFile(layout.path("run/values.json"), dumpJson(chartValues(layout), 2)); },
          [&] { return start(layout, {"etcd", "apiserver"}); },
          [&] {
            return tool(layout,
                        {"helm", "install", "trimtab", source + "/charts/trimtab", "--namespace",
                         kOperatorNamespace, "--create-namespace", "--values", layout.path("run/values.json"),
                         fmt::format("--skip-crds={}", layout.isMember())});
          },
          [&] {
            return tool(layout,
                        {"kubectl", "apply", "--server-side", "--filename", source + "/sandbox/crds.yaml"});
          },
          [&] {
            return options.autopilot
                       ? tool(layout, {"kubectl", "apply", "--filename", source + "/sandbox/autopilot.yaml"})
                       : Result<>();
          },
          [&] { return tool(layout, {"kubectl", "wait", "--for=condition=Established", "crd", "--all"}); }};
}

Result<> startNodesAndControllers(const Layout& layout) {
  return start(layout, {"controller-manager", "scheduler", "stand-ins", "prometheus"});
}

Result<> awaitServiceAccount(const Layout& layout) {
  return tool(layout, {"kubectl", "wait", "--for=create", "serviceaccount/default", "--timeout=90s"});
}

Stages homeStages(const Layout& layout, const BringUpOptions& options) {
  return {[&] { return tool(layout, {"kubectl", "apply", "--filename", options.poolsFile}); },
          [&] { return startNodesAndControllers(layout); }, [&] { return start(layout, {"operator"}); },
          [&] { return awaitServiceAccount(layout); },
          [&] {
            return tool(layout, {"kubectl", "wait", "--for=jsonpath={.status.nodes}", "acceleratorpools",
                                 "--all", "--timeout=90s"});
          }};
}

Stages memberStages(const Layout& layout, const Joining& joining) {
  return {[&] { return joining.shareGoogle(); }, [&] { return joining.applyPools(); },
          [&] { return startNodesAndControllers(layout); }, [&] { return awaitServiceAccount(layout); },
          [&] { return joining.introduce(); }};
}

}  // namespace

Result<> bringUp(Layout& layout, const std::string& source, const BringUpOptions& options) {
  if (std::ranges::any_of(kComponents, [&](const char* name) { return isRunning(layout, name); })) {
    return fail(fmt::format("a sandbox is already running in {}; stop it with \"trimtab-sandbox down\"",
                            layout.root()));
  }
  if (!std::filesystem::exists(podNetworkLibrary())) {
    return fail(
        fmt::format("{} is missing, and without it pods would listen on every address; run \"make build\"",
                    podNetworkLibrary().string()));
  }
  const bool joins = !options.homeFolder.empty();
  Joining joining(layout, source, options);
  Stages stages{[&] { return joins ? joining.check() : outcomeOf(readFile(options.poolsFile)); },
                [&] { return prepareFolder(layout); },
                [&] {
                  return joins ? layout.recordMembership(Layout(options.homeFolder).root(), options.name)
                               : Result<>();
                }};
  std::ranges::move(controlPlaneStages(layout, source, options), std::back_inserter(stages));
  std::ranges::move(joins ? memberStages(layout, joining) : homeStages(layout, options),
                    std::back_inserter(stages));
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
