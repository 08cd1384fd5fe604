#include "sandbox/joining.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/threads.h"
#include "base/yaml.h"
#include "clients/kube/client.h"
#include "sandbox/components.h"
#include "sandbox/deployment.h"
#include "sandbox/identities.h"
#include "sandbox/tools.h"

namespace trimtab::sandbox {

namespace fs = std::filesystem;

Result<> Joining::check() {
  const std::string& name = options_.name;
  if (name.empty() || name == "local" ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    return fail("--name: give one of lower-case letters, digits and dashes, such as west, but not local");
  if (auto loaded = home_.loadEndpoints(); !loaded) return fail("--join", loaded.error());
  if (home_.isMember() || !isRunning(home_, "apiserver"))
    return fail(fmt::format("--join: {} is not a running sandbox with an operator", home_.root()));
  return options_.poolsFile.empty() ? Result<>() : readPools();
}

Result<> Joining::readPools() {
  const auto text = readFile(options_.poolsFile);
  auto documents = text ? parseYaml(*text) : fail(text.error());
  const auto config = home_.adminConfig();
  if (!documents || !config) return fail("--pools", documents ? config.error() : documents.error());
  for (YamlDocument& document : *documents) {
    Json& pool = document.value;
    const std::string name = textAt(pool, {"metadata", "name"});
    if (textAt(pool, {"kind"}) != "AcceleratorPool" || !jsonAt(pool, {"spec"}).is_object())
      return fail("--pools: each document must be an AcceleratorPool with a spec");
    pool["spec"].emplace("cluster", options_.name);
    if (pool["spec"]["cluster"] != options_.name)
      return fail(fmt::format("--pools: the spec.cluster of {} is not {}; correct it, or leave it out", name,
                              options_.name));
    const auto taken =
        kube::Client(*config).get(kube::pathOf("trimtab.dev/v1alpha1", "acceleratorpools", "", name));
    if (taken && textAt(*taken, {"spec", "cluster"}) != options_.name)
      return fail(fmt::format("--pools: another cluster already has a pool named {}; rename this one", name));
    pools_.push_back(std::move(pool));
  }
  return {};
}

Result<> Joining::shareGoogle() const {
  fs::copy_file(home_.path("pki/google.token"), member_.path("pki/google.token"),
                fs::copy_options::overwrite_existing);
  fs::remove(member_.path("buckets"));
  fs::create_directory_symlink(home_.path("buckets"), member_.path("buckets"));
  return {};
}

Result<> Joining::applyPools() const {
  if (pools_.empty()) return {};
  const std::string file = member_.path("run/pools.json");
  if (auto written = writeFile(file, dumpJson({{"apiVersion", "v1"}, {"kind", "List"}, {"items", pools_}}));
      !written)
    return written;
  return outcomeOf(runTool(home_, {"kubectl", "apply", "--filename", file}));
}

Result<> Joining::listInRelease() const {
  const std::string secret = "member-" + options_.name;
  const std::string ns = fmt::format("--namespace={}", kOperatorNamespace);
  auto done = runTool(home_, {"kubectl", "delete", "secret", secret, ns, "--ignore-not-found"});
  if (done)
    done = runTool(home_, {"kubectl", "create", "secret", "generic", secret, ns,
                           "--from-file=kubeconfig=" + member_.path("operator.kubeconfig")});
  if (!done) return outcomeOf(done);

  const std::string file = home_.path("run/values.json");
  Json values = parseJson(readFile(file).value_or("")).value_or(Json::object());
  const auto listed = itemsAt(values, {"members"});
  std::vector<Json> members(listed.begin(), listed.end());
  std::erase_if(members, [&](const Json& each) { return textAt(each, {"name"}) == options_.name; });
  const std::string cloud = member_.url("cloud");
  members.push_back({{"name", options_.name},
                     {"kubeconfigSecret", secret},
                     {"google", {{"cluster", kCluster}, {"endpoints", {{"gke", cloud}, {"compute", cloud}}}}},
                     {"prometheus", {{"url", member_.url("prometheus")}}}});
  values["members"] = members;
  if (auto written = writeFile(file, dumpJson(values, 2)); !written) return written;
  return outcomeOf(runTool(home_, {"helm", "upgrade", "trimtab", source_ + "/charts/trimtab", ns,
                                   "--reuse-values", "--set-json=members=" + dumpJson(members)}));
}

Result<> Joining::awaitOperator() const {
  const auto http = http::connect(home_.url("operator"));
  if (!http) return fail(http.error());
  const std::string wanted =
      fmt::format(R"(trimtab_member_up{{cluster_name="{}",reason=""}} 1)", options_.name);
  for (const Time end = currentTime() + 2min; currentTime() < end; sleepFor(100ms, {})) {
    const auto metrics = (*http)->send({.target = "/metrics"}, {});
    if (metrics && metrics->body.find(wanted) != std::string::npos) return {};
  }
  return fail(
      fmt::format("the operator has not reached the member; {} says why", home_.path("logs/operator.log")));
}

Result<> Joining::introduce() const {
  auto done = createOperatorIdentity(member_, kOperatorNamespace, "trimtab-operator");
  if (done) done = listInRelease();
  if (!done) return done;
  stopComponent(home_, "operator", 10s);
  done = startComponent(home_, "operator");
  return done ? awaitOperator() : done;
}

}  // namespace trimtab::sandbox
