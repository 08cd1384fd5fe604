#include "cli/smoke_verdicts.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/google_login.h"
#include "metrics/sources.h"

namespace trimtab::cli {
namespace {

using Verdict = Finding::Verdict;
using End = Stage::End;

Finding held(std::string detail) { return {Verdict::Held, std::move(detail)}; }
Finding broken(std::string detail, std::string cure) {
  return {Verdict::Broken, std::move(detail), std::move(cure)};
}
Finding unchecked(std::string why) { return {Verdict::Unchecked, std::move(why)}; }

// REQUIRES: the stage is not done.
Finding unfinished(const Stage& stage, std::string cure) {
  if (stage.end == End::NotReached) return unchecked("the run ended before this step");
  const std::string detail = fmt::format("after {}: {}", formatDuration(stage.took), stage.why);
  return stage.end == End::CutShort ? unchecked("cut short " + detail)
                                    : broken("gave up " + detail, std::move(cure));
}

bool gotNewNode(const SmokeEvidence& seen) { return std::ranges::any_of(seen.nodes, &NodeSeen::isNew); }

// Returns the first of the pool's troubles that has any of the words, or an empty string.
std::string troubleWith(const SmokeEvidence& seen, std::initializer_list<const char*> words) {
  for (const std::string& trouble : seen.poolTroubles) {
    if (std::ranges::any_of(words, [&](const char* word) { return trouble.find(word) != std::string::npos; }))
      return trouble;
  }
  return "";
}

Finding scaleUp(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!seen.scaleUp.done())
    return unfinished(seen.scaleUp,
                      "mend what that names; see also kubectl describe acceleratorpool " + plan.pool.name);
  if (!gotNewNode(seen)) return unchecked("the job started, but was not seen on a new node");
  return held("it was running after " + formatDuration(seen.scaleUp.took));
}

Finding metricsRead(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!plan.watchesChips() && !plan.setup.readsLogs)
    return unchecked("there are no chips' metrics to read, and the chart's jobLogs.enabled is off");
  if (seen.metrics.done()) {
    if (plan.watchesChips())
      return held("the operator read the utilisation of the job's chips from Prometheus");
    if (plan.pool.isCpu()) return held("the operator read the job's step from its log");
    return unchecked("the operator read the job's step from its log, but the chart has no prometheus.url");
  }
  const api::Condition* profiled = api::findCondition(seen.job.conditions, api::condition::kProfiled);
  const bool refused = profiled != nullptr && profiled->reason == "MetricsUnavailable";
  if (seen.metrics.end == End::Failed && plan.watchesChips() && plan.pool.family() == api::Family::Tpu &&
      !refused)
    return unchecked("no TPU metrics came, which may be because the job runs no program on its chips");
  return unfinished(seen.metrics,
                    "check the chart's prometheus values, and run trimtab doctor while a job runs");
}

Finding stop(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  const char* cure = "look for a webhook or a sidecar that keeps pods from ending on SIGTERM";
  if (!seen.stop.done()) return unfinished(seen.stop, cure);
  if (!seen.stopped || seen.stopped->end != api::AttemptEnd::Suspended)
    return unchecked("the attempt ended for another reason first, such as a preemption");
  if (seen.stopped->saveCutShort) return broken("a pod was killed before it had ended by itself", cure);
  return held("the pods ended on SIGTERM, and the job was suspended after " + formatDuration(seen.stop.took));
}

Finding resume(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!seen.resume.done())
    return unfinished(seen.resume,
                      "mend what that names; see also kubectl describe acceleratorpool " + plan.pool.name);
  return held("a new attempt ran after " + formatDuration(seen.resume.took));
}

Finding scaleDown(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!plan.pool.traits.elastic) return unchecked("the pool has a fixed size");
  if (seen.resume.done() && !gotNewNode(seen)) return unchecked("the job was not seen on a new node");
  if (seen.scaleDown.done())
    return held("the new nodes were gone after " + formatDuration(seen.scaleDown.took));
  if (seen.scaleDown.end == End::Failed && seen.pool.busyChips > 0)
    return unchecked("other work is using the pool");
  if (seen.scaleDown.end == End::Failed && plan.pool.spec.minNodes > 0 &&
      seen.pool.nodes <= plan.pool.spec.minNodes)
    return unchecked("the pool's minNodes keeps its nodes");
  return unfinished(seen.scaleDown,
                    "look for other pods on the node with kubectl describe node, and remove it yourself");
}

Finding roles(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (const std::string refusal = troubleWith(seen, {"permission", "Permission"}); !refusal.empty())
    return broken(refusal, "grant the operator that permission; docs/platform/gke.md has the commands");
  if (!plan.pool.traits.resizesNodePool) return unchecked("Trimtab makes no cloud call to scale this pool");
  if (!gotNewNode(seen) || !seen.scaleDown.done()) return unchecked("no node was both added and removed");
  return held("the operator added and removed a node with the roles that it has");
}

Finding metadataToken(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (const std::string refusal = troubleWith(seen, {"Workload Identity token"}); !refusal.empty())
    return broken(refusal, "give the cluster a --workload-pool, and the operator's node pool GKE_METADATA");
  if (!plan.setup.workloadIdentity) return unchecked("the chart's google.workloadIdentity is off");
  const bool queried = plan.setup.prometheusGoogleAuth && isManagedPrometheus(plan.setup.prometheusUrl) &&
                       plan.watchesChips() && seen.metrics.done();
  if (queried || (plan.pool.traits.resizesNodePool && gotNewNode(seen)))
    return held("Google accepted the operator's token");
  return unchecked("nothing in this run showed the token in use");
}

Finding groupResize(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!plan.pool.traits.resizesNodePool || plan.pool.isSlice())
    return unchecked("Trimtab resizes no instance group of this pool");
  return gotNewNode(seen) ? held("a resize brought a node") : unchecked("no node was added");
}

Finding nodeName(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  Finding finding = unchecked("the job was seen on no Compute Engine node");
  for (const NodeSeen& node : seen.nodes) {
    if (!node.providerId.starts_with("gce://")) continue;
    const std::string detail = fmt::format("node {} is {}", node.name, node.providerId);
    if (!node.providerId.ends_with("/" + node.name))
      return broken(detail, "do not use scaling: Operator in this cluster");
    finding = held(detail);
  }
  return finding;
}

Finding stockout(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!plan.pool.traits.resizesNodePool) return unchecked("Trimtab makes no cloud call to scale this pool");
  const std::string refusal = troubleWith(seen, {"RESOURCE_POOL_EXHAUSTED", "STOCKOUT"});
  return refusal.empty() ? unchecked("no stockout was reported") : held(refusal);
}

Finding eventSource(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  if (seen.scaleUpSources.empty()) return unchecked("no autoscaler's Event about the pool was seen");
  if (seen.scaleUpSources.contains("cluster-autoscaler"))
    return held("its Events about the placeholder pods have it");
  return broken(fmt::format("they come from \"{}\"", *seen.scaleUpSources.begin()),
                "shorten the pool's provisionTimeout, since only that will reveal a stockout");
}

Finding tpuVariables(const SmokePlan& plan, const SmokeEvidence& seen) {
  if (!plan.pool.isSlice()) return unchecked("the pool is not a multi-host TPU slice");
  if (seen.variables.empty()) return unchecked("no pod's log was read");
  for (const std::string& line : seen.variables) {
    auto fields = split(line, '|');
    fields.resize(5);
    const auto hosts = split(fields[4], ',');
    if (fields[3] != fields[1] || std::ssize(hosts) != plan.nodes || hosts.front() != fields[2])
      return broken(fmt::format("rank {} has TPU_WORKER_ID={} and TPU_WORKER_HOSTNAMES={}", fields[1],
                                fields[3], shorten(fields[4], 200)),
                    "check that a real trainer's slice forms with those values");
  }
  return held(counted(std::ssize(seen.variables), "pod") + " printed the values that Trimtab set");
}

Finding managedQueries(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  if (!seen.managedQueries) return unchecked("no query was sent to Managed Prometheus");
  const Result<>& answer = *seen.managedQueries;
  if (answer) return held("it answered the operator's query for utilisation, and one with deriv");
  if (!answer.failedWith(400) && !answer.failedWith(422)) return unchecked(answer.error().message);
  return broken(answer.error().message, "point the chart's prometheus.url at a Prometheus of your own");
}

Finding tpuLabels(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  if (!seen.tpuSeries) return unchecked("no TPU's series were asked for");
  if (!*seen.tpuSeries) return unchecked(seen.tpuSeries->error().message);
  const std::vector<Labels>& all = **seen.tpuSeries;
  const auto hasMake = [](const Labels& labels) { return valueOf(labels, "make") == "cloud-tpu"; };
  for (const Labels& labels : all) {
    const api::NamespacedName pod = metrics::attributionOf(labels).subject;
    if (hasMake(labels) && pod.ns == seen.ns && std::ranges::count(seen.pods, pod.name) > 0)
      return held("tensorcore_utilization names pod " + pod.name);
  }
  if (all.empty() || std::ranges::any_of(all, hasMake))
    return unchecked("Prometheus has no series from the plugin for the job's pods");
  return broken(R"(no series of tensorcore_utilization has make="cloud-tpu")",
                "add that label when it is scraped, or query Managed Prometheus");
}

Finding skuNames(const SmokePlan& /*plan*/, const SmokeEvidence& seen) {
  if (seen.pool.billingPrice) return held("the catalog priced this pool on " + seen.pool.billingPrice->date);
  return unchecked(
      "the pool has no price from it; google.refreshPrices may be off, or not cover this machine");
}

Finding byHand(const SmokePlan& /*plan*/, const SmokeEvidence& /*seen*/) {
  return unchecked("one short job cannot show this; docs/platform/gke.md says how to check it");
}

struct Rule {
  const char* id;
  const char* claim;
  Finding (*judge)(const SmokePlan&, const SmokeEvidence&);
};

constexpr auto kSteps = std::to_array<Rule>({
    {"scale-up", "The job starts on a new node", scaleUp},
    {"metrics", "The operator can measure the job", metricsRead},
    {"stop", "The job stops cleanly", stop},
    {"resume", "The job resumes", resume},
    {"scale-down", "The pool removes the node", scaleDown},
});

// The claims are those of the table in docs/platform/gke.md, in its order.
constexpr auto kAssumptions = std::to_array<Rule>({
    {"roles", "The operator's roles are enough", roles},
    {"metadata-token", "The metadata server's reply has access_token and expires_in", metadataToken},
    {"group-resize", "Resizing a node pool's instance group directly is allowed", groupResize},
    {"resize-lasts", "GKE does not undo that resize later", byHand},
    {"node-name", "A Node has its instance's name", nodeName},
    {"stockout", "A stockout shows in an instance's lastAttempt, or a slice's operation", stockout},
    {"tpu-topology", "A TPU pool lists placementPolicy.tpuTopology", byHand},
    {"event-source", "The autoscaler's events have the source cluster-autoscaler", eventSource},
    {"status-taint", "The autoscaler ignores status taints in its node templates", byHand},
    {"tpu-variables", "GKE lets Trimtab's own TPU_WORKER_* variables stand", tpuVariables},
    {"multislice-variables", "GKE lets Trimtab's own MEGASCALE_* variables stand", byHand},
    {"maintenance", "Maintenance sets scheduled-maintenance-time or the termination taint", byHand},
    {"promql", "Managed Prometheus accepts deriv, timestamp and or across these metrics", managedQueries},
    {"query-quota", "Managed Prometheus's quota bears two queries per minute", byHand},
    {"tpu-labels", "The TPU device plugin labels its series with make, namespace and pod", tpuLabels},
    {"sku-names", "The Billing Catalog's SKUs have the expected names", skuNames},
});

std::vector<Finding> judgeAll(std::span<const Rule> rules, const SmokePlan& plan, const SmokeEvidence& seen) {
  std::vector<Finding> findings;
  for (const Rule& rule : rules) {
    Finding& finding = findings.emplace_back(rule.judge(plan, seen));
    finding.id = rule.id;
    finding.claim = rule.claim;
  }
  return findings;
}

}  // namespace

bool SmokeReport::anyBroken() const {
  const auto isBroken = [](const Finding& each) { return each.verdict == Verdict::Broken; };
  return std::ranges::any_of(steps, isBroken) || std::ranges::any_of(assumptions, isBroken);
}

SmokeReport judge(const SmokePlan& plan, const SmokeEvidence& seen) {
  const std::array ends{seen.scaleUp.end, seen.metrics.end, seen.stop.end, seen.resume.end,
                        seen.scaleDown.end};
  return {judgeAll(kSteps, plan, seen), judgeAll(kAssumptions, plan, seen),
          std::ranges::count(ends, End::CutShort) > 0};
}

}  // namespace trimtab::cli
