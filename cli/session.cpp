#include "cli/session.h"

#include <fmt/core.h>

#include "api/common.h"
#include "cli/google_login.h"

namespace trimtab::cli {

Session::Session(ClusterFlags flags, const kube::Config& config)
    : flags_(std::move(flags)), ns_(flags_.ns.empty() ? config.ns : flags_.ns), client_(config) {}

Result<Json> Session::deployment() {
  Json found;
  const auto listed = client_.list(kube::withParameter(kube::pathOf("apps/v1", "deployments"),
                                                       "labelSelector", "app.kubernetes.io/name=trimtab"),
                                   [&](const Json& each) { found = each; });
  if (!listed) return fail(listed.error());
  return found;
}

metrics::PrometheusOptions Session::prometheusOptions() {
  metrics::PrometheusOptions options = flags_.prometheus;
  if (options.url.empty()) {
    const Json installed = deployment().value_or(Json());
    options.url = flagOf(installed, "--prometheus-url");
    if (options.cluster.empty()) options.cluster = flagOf(installed, "--prometheus-cluster");
  }
  return options;
}

Result<metrics::Prometheus> Session::prometheus() {
  // Whoever can edit a Deployment with the operator's label chooses the URL that is found there.
  if (flags_.googleAuth && flags_.prometheus.url.empty())
    return fail("--prometheus-google-auth sends your Google token, so name the server with --prometheus-url");
  const metrics::PrometheusOptions options = prometheusOptions();
  if (options.url.empty()) {
    return fail(
        "give --prometheus-url. For one inside the cluster, first run: kubectl port-forward -n NAMESPACE "
        "service/NAME 9090");
  }
  const auto login = googleLoginFor(options, flags_.googleAuth);
  if (!login) return fail(login.error());
  return metrics::connectToPrometheus(options, *login, {});
}

Result<Json> Session::job(const std::string& name) {
  // As "kubectl get -o name" prints it.
  const std::string bare = name.substr(name.find('/') + 1);
  auto found = client_.get(kube::pathOf(api::kApiVersion, "trainingjobs", ns_, bare));
  if (bare.empty() || found.failedWith(404))
    return fail(fmt::format(
        "there is no TrainingJob \"{}\" in namespace {}; \"kubectl get tj -A\" lists them", bare, ns_));
  return found;
}

std::vector<std::string> flagsOf(const Json& deployment, const std::string& flag) {
  std::vector<std::string> values;
  for (const Json& container : itemsAt(deployment, {"spec", "template", "spec", "containers"})) {
    for (const Json& each : itemsAt(container, {"args"})) {
      const std::string argument = textAt(each, {});
      if (argument == flag) values.emplace_back("true");
      if (argument.starts_with(flag + "=")) values.push_back(argument.substr(flag.size() + 1));
    }
  }
  return values;
}

std::string flagOf(const Json& deployment, const std::string& flag) {
  const auto values = flagsOf(deployment, flag);
  return values.empty() ? "" : values.front();
}

}  // namespace trimtab::cli
