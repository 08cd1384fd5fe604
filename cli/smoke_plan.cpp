#include "cli/smoke_plan.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/training_job.h"
#include "base/text.h"
#include "cli/session.h"
#include "core/capacity/providers.h"
#include "core/planner/ranking.h"

namespace trimtab::cli {
namespace {

// The pod ends by itself after this long, so that the job's TTL removes it even if the CLI was killed.
constexpr int kPodSeconds = 900;
constexpr int kTtlSeconds = 600;
// This covers two attempts, and the start-up for which the operator wants money before it begins one.
constexpr Duration kBudgetedTime = 30min;
// A guess at a node's boot and the job's two short attempts, for the estimate only.
constexpr Duration kUsualTime = 10min;
// This allows for pulling the image, or for deleting a VM.
constexpr Duration kSlack = 10min;

Result<> checkOperator(const Json& deployment, const std::string& ns) {
  if (deployment.is_null())
    return fail(R"(the operator is not installed, so no job would run; "trimtab doctor" says what to do)");
  if (!flagOf(deployment, "--observe").empty())
    return fail("the operator is in Observe mode, and runs no jobs; helm upgrade with --set mode=Manage");
  if (!flagOf(deployment, "--drain").empty())
    return fail("the operator is draining, and starts no jobs; helm upgrade with --set drain=false");
  const std::string served = flagOf(deployment, "--job-namespaces");
  if (!served.empty() && std::ranges::count(split(served, ','), ns) == 0)
    return fail(fmt::format("the operator runs no jobs in namespace {}; give -n with one of {}", ns, served));
  return {};
}

Result<> checkPool(const planner::Pool& pool, const api::PoolStatus& status) {
  const auto refuse = [&](const std::string& why) {
    return fail(fmt::format("no job can run in pool {}: {}", pool.name, why));
  };
  if (!pool.problem.empty()) return refuse(pool.problem);
  const api::Condition* ready = api::findCondition(status.conditions, "Ready");
  if (ready != nullptr && (ready->reason.str().starts_with("Reservation") || ready->reason == "PodRefused"))
    return refuse(ready->message);
  if (pool.deleting) return refuse("it is being deleted; choose another");
  if (pool.spec.paused) return refuse("it is paused; unset its spec.paused");
  if (pool.maxNodes == 0) return refuse("it may have no nodes; raise its spec.maxNodes");
  if (!pool.price) return refuse("it has no price: " + pool.price.error().message);
  return {};
}

Json podSpecFor(const std::string& image) {
  const std::string script = fmt::format(
      R"(trap 'exit 0' TERM
echo "{0}|$TRIMTAB_NODE_RANK|$TRIMTAB_COORDINATOR_HOST|$TPU_WORKER_ID|$TPU_WORKER_HOSTNAMES"
tick=0
while [ "$tick" -lt {1} ]; do tick=$((tick + 1)); echo "tick $tick"; sleep 1; done)",
      kVariablesLine, kPodSeconds);
  const Json size = {{"cpu", "100m"}, {"memory", "64Mi"}};
  const Json container = {{"name", kSmokeContainer},
                          {"image", image},
                          {"command", {"sh", "-c", script}},
                          {"resources", {{"requests", size}, {"limits", size}}},
                          {"securityContext",
                           {{"allowPrivilegeEscalation", false},
                            {"readOnlyRootFilesystem", true},
                            {"runAsNonRoot", true},
                            {"runAsUser", 65534},
                            {"seccompProfile", {{"type", "RuntimeDefault"}}},
                            {"capabilities", {{"drop", Json::array({"ALL"})}}}}}};
  return {{"automountServiceAccountToken", false}, {"containers", Json::array({container})}};
}

}  // namespace

Result<SmokePlan> planSmokeTest(const api::AcceleratorPool& resource, const Json& deployment,
                                const std::string& ns, std::optional<Duration> timeout) {
  if (const auto usable = checkOperator(deployment, ns); !usable) return fail(usable.error());
  SmokePlan plan{.pool = core::resolvePool(resource),
                 .setup = {.ns = textAt(deployment, {"metadata", "namespace"}),
                           .prometheusUrl = flagOf(deployment, "--prometheus-url"),
                           .prometheusGoogleAuth = !flagOf(deployment, "--prometheus-google-auth").empty(),
                           .workloadIdentity = !flagOf(deployment, "--workload-identity").empty(),
                           .readsLogs = flagOf(deployment, "--no-job-logs").empty()},
                 .ns = ns};
  const planner::Pool& pool = plan.pool;
  if (const auto usable = checkPool(pool, resource.status); !usable) return fail(usable.error());

  plan.nodes = std::max(1, pool.sliceHosts);
  plan.rate = pool.price->node * plan.nodes;
  plan.budget = std::max(plan.rate * kBudgetedTime, Money::fromUsd(0.01));
  plan.idleTime = planner::idleTimeOf(pool, {});
  plan.removalWait = plan.idleTime + kSlack;
  plan.startWait = pool.nodeTimeout() + kSlack;
  const Duration afterStart = plan.metricsWait + plan.stopWait + kSlack + plan.removalWait;
  plan.timeout = timeout.value_or(plan.startWait + afterStart);
  // A long timeout is given in order to wait for scarce nodes.
  plan.startWait = std::max(plan.startWait, plan.timeout - afterStart);
  return plan;
}

Json smokeJob(const SmokePlan& plan, const std::string& name, const std::string& image) {
  Json spec = {{"template", {{"spec", podSpecFor(image)}}},
               // With no size, a job gets one GPU, the pool's one slice, or the CPUs that it requests.
               {api::nameOf(plan.pool.family()), Json::object()},
               {"pools", Json::array({plan.pool.name})},
               {"work", {{"expectedRuntime", fmt::format("{}s", kPodSeconds)}}},
               // Nothing is written there. The operator judges a stop only if the job has a checkpoint.
               {"checkpoint", {{"path", "/unused/" + name}, {"saveTime", "10s"}}},
               {"goal", {{"budgetUSD", plan.budget.usd()}}},
               {"rightsizing", "Disabled"},
               {"retries", 0},
               {"ttlSecondsAfterFinished", kTtlSeconds}};
  // The operator does not report Prometheus's errors on a job whose log gives it a step.
  if (!plan.watchesChips()) spec["progress"] = {{"logPattern", R"(tick (\d+))"}};
  return {{"apiVersion", api::kApiVersion},
          {"kind", api::TrainingJob::kKind},
          {"metadata", {{"name", name}, {"labels", {{"app.kubernetes.io/created-by", "trimtab-doctor"}}}}},
          {"spec", spec}};
}

std::string describe(const SmokePlan& plan) {
  const planner::Pool& pool = plan.pool;
  const std::string job = fmt::format(
      "This runs one small TrainingJob in namespace {}, stops it, resumes it and deletes it.\n"
      "It needs {} of pool {}, at {}. The job's budget stops it at {}, even if this command is killed.\n",
      plan.ns, counted(plan.nodes, "node"), pool.name, formatRate(plan.rate), formatMoney(plan.budget));
  const std::string nodes = pool.traits.elastic ? fmt::format(
                                                      "Nodes are also billed while they boot, and for about "
                                                      "{} after the job, which the budget does "
                                                      "not cover. Expect about {} in all.\n",
                                                      formatDuration(plan.idleTime),
                                                      formatMoney(plan.rate * (kUsualTime + plan.idleTime)))
                                                : "The pool has a fixed size, so no node is added.\n";
  return job + nodes +
         fmt::format("It waits up to {} for the job to start, and ends after {} at the latest (--timeout).\n",
                     formatDuration(std::min(plan.startWait, plan.timeout)), formatDuration(plan.timeout));
}

}  // namespace trimtab::cli
