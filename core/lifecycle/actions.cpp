#include "core/lifecycle/actions.h"

#include <algorithm>

#include "core/lifecycle/budget.h"
#include "core/lifecycle/members.h"
#include "core/lifecycle/node_choice.h"
#include "core/lifecycle/workloads.h"
#include "core/scheduler/landing.h"

namespace trimtab::core {
namespace {

// The Job controller needs less than this to create a gang that nothing refuses.
constexpr Duration kLaunchTimeout = 3s;

// A pod that came too soon could go to the wrong node, be repelled, or make the autoscaler buy another node.
bool mayUngate(ReconcileContext& context, const api::Attempt& attempt) {
  const auto isReady = [&](const std::string& name) {
    const PoolSnapshot* pool = context.snapshot.pool(name);
    return pool == nullptr || isClearToLand(*pool, attempt.nodeNames) ||
           context.reached(attempt.startTime + timeToLand(*pool));
  };
  return attempt.gangComplete && std::ranges::all_of(attempt.placement.pools(), isReady);
}

Labels selectorFor(const ReconcileContext& context, const api::Attempt& attempt) {
  const PoolSnapshot* pool = context.snapshot.pool(attempt.placement.pool);
  const NodeView* first =
      pool != nullptr && !attempt.nodeNames.empty() ? pool->node(attempt.nodeNames.front()) : nullptr;
  if (first == nullptr || (attempt.workload && attempt.workload->topologyAware)) return {};
  if (!attempt.provisioningRequest.empty() && attempt.placement.slices() == 1 && first->labels)
    return {{api::kResizeRequestLabel, valueOf(*first->labels, api::kResizeRequestLabel)}};
  if (pool->pool().traits.unpinned && !first->zone.empty()) return {{api::kZoneLabel, first->zone}};
  return {};
}

// A placeholder cannot fill a node that is about to end while another job still runs there.
std::vector<std::pair<std::string, int>> attemptsToShun(const ReconcileContext& context,
                                                        const api::Attempt& attempt) {
  const PoolSnapshot* pool = context.snapshot.pool(attempt.placement.pool);
  std::vector<std::pair<std::string, int>> shunned;
  if (pool == nullptr || !pool->pool().traits.unpinned ||
      attempt.placement.chipsPerPod() >= pool->pool().chipsPerNode)
    return shunned;
  for (const Allocation* each : pool->attemptsOnLeavingNodes()) {
    if (each->jobUid != context.job.meta.uid) shunned.emplace_back(each->jobUid, each->attempt);
  }
  return shunned;
}

void actOnPods(ReconcileContext& context, const std::string& cluster) {
  const api::JobStatus& status = context.status;
  UngatePods ungate;
  StopPods stop{.cluster = cluster};
  RemoveFinalizers settled{.cluster = cluster};
  std::map<int, std::vector<std::string>> toStop;
  for (const PodView& pod : context.seen.pods) {
    if (pod.cluster != cluster) continue;
    const auto attempt = std::ranges::find(status.attempts, pod.attempt, &api::Attempt::number);
    const bool known = attempt != status.attempts.end();
    if (known && !attempt->end) {
      if (pod.gated && mayUngate(context, *attempt)) ungate.names.push_back(pod.name);
      continue;
    }
    if (pod.hasFinalizer && (!known || attempt->endTime)) settled.names.push_back(pod.name);
    if (pod.ended || pod.exited || pod.deleteTime) continue;
    if (known && endedByItself(*attempt)) {
      stop.names.push_back(pod.name);
    } else {
      toStop[pod.attempt].push_back(pod.name);
    }
  }

  // A Job whose pods were all refused would otherwise create them later, and take quota from other jobs.
  if (!status.attempts.empty() && !status.attempts.back().gangComplete &&
      status.attempts.back().endTime == context.now && status.attempts.back().placement.cluster == cluster)
    toStop.try_emplace(status.attempts.back().number);
  for (const auto& [attempt, names] : toStop) context.act(StopAttempt{attempt, names, cluster});
  if (!stop.names.empty()) context.act(stop);
  if (!settled.names.empty()) context.act(settled);
  if (!ungate.names.empty()) context.act(ungate);
}

// A launch is repeated less and less often, because a Job controller that is far behind gains nothing from
// more requests. The pod has passed its dry run, so little can refuse it but a quota that has filled up
// since.
bool launchIsDue(ReconcileContext& context, const api::Attempt& attempt) {
  const auto& last = context.seen.launch;
  if (!last || last->attempt != attempt.number) return true;
  const bool mayMeetQuota = attempt.placement.nodes > 1 || !context.seen.in(attempt.placement).quota.empty();
  return context.reached(last->at + std::max(mayMeetQuota ? kLaunchTimeout : context.tuning.maxBackoff,
                                             last->at - attempt.startTime));
}

}  // namespace

void deriveActions(ReconcileContext& context) {
  const api::JobStatus& status = context.status;
  if (const api::Attempt* live = status.live(); live != nullptr && !live->end && !isCutOff(context, *live)) {
    const LimitAttempt limit{live->number, attemptLimit(context.job)};
    if (!live->gangComplete && context.job.errors.empty() && launchIsDue(context, *live))
      context.act(Launch{live->number, context.now >= live->startTime + kLaunchTimeout,
                         alternativeNodes(context, *live), selectorFor(context, *live),
                         attemptsToShun(context, *live)});
    if (live->gangComplete && live->limited && context.seen.limit != limit) context.act(limit);
  }
  for (const auto& [name, cluster] : context.seen.clusters) actOnPods(context, name);
  actOnWorkloads(context);
  if (status.reservation && stateOf(*status.reservation) == ReservationState::Checking)
    context.act(CheckPod{status.reservation->since, !context.startsAtOnce});
  if (status.capacityRequest && !status.capacityRequest->checked)
    context.act(CheckPod{.reservedAt = status.capacityRequest->since, .forRequest = true});
  if (const auto ttl = context.spec.ttlSeconds;
      ttl && status.finishTime() && !context.seen.awaited &&
      context.reached(*status.finishTime() + std::chrono::seconds(*ttl))) {
    context.act(Expire{});
  }
  guardMembers(context);
}

}  // namespace trimtab::core
