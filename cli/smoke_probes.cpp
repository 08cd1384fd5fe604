#include "cli/smoke_probes.h"

#include <ranges>

#include <fmt/core.h>

#include "api/names.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/google_login.h"
#include "metrics/profiler.h"

namespace trimtab::cli {
namespace {

// Every pod of a slice passes the same webhooks, so a few speak for all.
constexpr int kMaxLogsRead = 4;

NodeSeen parseNode(const Json& node) {
  return {textAt(node, {"metadata", "name"}), textAt(node, {"metadata", "uid"}),
          textAt(node, {"spec", "providerID"})};
}

std::optional<std::string> variablesOf(kube::Client& client, const std::string& ns, const std::string& pod) {
  std::string text;
  const auto read =
      client.readText(kube::logPathOf(ns, pod, kSmokeContainer), 10s, [&](std::string_view piece) {
        text += piece;
        return text.find('\n') == std::string::npos;
      });
  if (!read || !text.starts_with(kVariablesLine) || text.find('\n') == std::string::npos) return std::nullopt;
  return split(text, '\n').front();
}

// The profiler passes over a refusal of its query for steps, so deriv is tried apart from it.
Result<> tryOperatorQueries(const metrics::Prometheus& prometheus) {
  if (const auto read = metrics::Profiler(prometheus, 5min).read({}, currentTime()); !read)
    return fail(read.error());
  return outcomeOf(prometheus.query(fmt::format("deriv({}[5m])", prometheus.select("trimtab_leader"))));
}

Result<std::vector<Labels>> tpuSeries(const metrics::Prometheus& prometheus) {
  std::vector<Labels> all;
  const auto read =
      prometheus.scan(fmt::format("count by (make, {}) ({})", metrics::kWorkloadLabels,
                                  prometheus.select("tensorcore_utilization")),
                      std::nullopt, [&](metrics::Series series) { all.push_back(std::move(series.labels)); });
  if (!read) return fail(read.error());
  return all;
}

}  // namespace

Result<std::vector<NodeSeen>> nodesOf(kube::Client& client, const planner::Pool& pool) {
  std::vector<NodeSeen> nodes;
  const auto listed = client.list(kube::pathOf("v1", "nodes"), [&](const Json& node) {
    if (pool.selects(labelsAt(node, {"metadata", "labels"}))) nodes.push_back(parseNode(node));
  });
  if (!listed) return fail(listed.error());
  return nodes;
}

Result<NodeSeen> nodeNamed(kube::Client& client, const std::string& name) {
  const auto node = client.get(kube::pathOf("v1", "nodes", "", name));
  if (!node) return fail(node.error());
  return parseNode(*node);
}

Result<std::vector<std::string>> podsOf(kube::Client& client, const api::Meta& job) {
  std::vector<std::string> pods;
  const auto listed =
      client.list(kube::withParameter(kube::pathOf("v1", "pods", job.ns), "labelSelector",
                                      fmt::format("{}={}", api::kJobUidLabel, job.uid)),
                  [&](const Json& pod) { pods.push_back(textAt(pod, {"metadata", "name"})); });
  if (!listed) return fail(listed.error());
  return pods;
}

std::set<std::string> scaleUpSources(kube::Client& client, const std::string& operatorNamespace,
                                     const api::Meta& pool, Time since) {
  const std::set<std::string> reasons{"TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp"};
  std::set<std::string> sources;
  const auto listed = client.list(kube::pathOf("v1", "events", operatorNamespace), [&](const Json& event) {
    const auto at =
        std::max(timeAt(event, {"lastTimestamp"}), timeAt(event, {"metadata", "creationTimestamp"}));
    if (at < since || !reasons.contains(textAt(event, {"reason"})) ||
        !textAt(event, {"involvedObject", "name"}).starts_with(api::stemOf(pool)))
      return;
    // The API server's field selector "source" falls back in the same way.
    const std::string source = textAt(event, {"source", "component"});
    sources.insert(source.empty() ? textAt(event, {"reportingComponent"}) : source);
  });
  return listed ? sources : std::set<std::string>{};
}

void probeRunningJob(SmokeEvidence& seen, Session& session, const SmokePlan& plan, const api::Meta& job) {
  seen.pods = podsOf(session.client(), job).value_or(std::vector<std::string>{});
  for (const std::string& pod : seen.pods | std::views::take(plan.pool.isSlice() ? kMaxLogsRead : 0)) {
    if (auto line = variablesOf(session.client(), job.ns, pod)) seen.variables.push_back(std::move(*line));
  }
  const auto prometheus = session.prometheus();
  if (isManagedPrometheus(session.prometheusOptions().url))
    seen.managedQueries = prometheus ? tryOperatorQueries(*prometheus) : fail(prometheus.error());
  if (plan.pool.family() == api::Family::Tpu)
    seen.tpuSeries = prometheus ? tpuSeries(*prometheus) : fail(prometheus.error());
}

}  // namespace trimtab::cli
