#include "core/lifecycle/workloads.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "core/scheduler/flavors.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::condition::kPlaced;

// Chips are kept for a reservation for this long while Kueue says nothing.
constexpr Duration kTimeToAnswer = 30s;
constexpr const char* kNotReady = "PodsReadyTimeout";

// The holder is a reservation or an attempt, and has a Workload.
const WorkloadView* workloadOf(const ReconcileContext& context, const auto& holder, int slice) {
  const auto& all = context.seen.in(holder.placement).kueue.workloads;
  const auto found =
      std::ranges::find(all, api::workloadName(holder.workload->name, slice), &WorkloadView::name);
  return found == all.end() ? nullptr : &*found;
}

const FlavorView* flavorNamed(const KueueView& kueue, const std::string& name) {
  const auto& all = kueue.flavors;
  const auto found = std::ranges::find(all, name, &FlavorView::name);
  return found == all.end() ? nullptr : &*found;
}

// Slices ask in order, so that a job holds no quota behind one that is still waiting.
int slicesAdmitted(const ReconcileContext& context, const api::Reservation& reservation) {
  int count = 0;
  for (; count < reservation.placement.slices(); ++count) {
    const WorkloadView* workload = workloadOf(context, reservation, count);
    if (workload == nullptr || !workload->admitted) break;
  }
  return count;
}

std::optional<std::string> lossOf(ReconcileContext& context, const api::Reservation& reservation) {
  for (int slice = 0; slice < reservation.placement.slices(); ++slice) {
    const WorkloadView* workload = workloadOf(context, reservation, slice);
    if (workload == nullptr && reservation.workload->admitted) return "its Workload was deleted";
    if (workload == nullptr) continue;
    if (!workload->active) return "its Workload was deactivated";
    if (workload->eviction.empty()) continue;
    // The same nodes would be bought again, and be as slow.
    if (workload->eviction == kNotReady && !reservation.awaitsRoom)
      context.avoid(reservation.placement.pool, context.now - reservation.since,
                    "its nodes did not come within Kueue's waitForPodsReady timeout");
    // A new Workload would escape Kueue's own back-off, and fail the same check at once.
    if (workload->eviction == "AdmissionCheck")
      context.avoid(reservation.placement.pool, context.tuning.stockoutBackoff,
                    "an admission check of Kueue's failed: " + workload->message);
    return "Kueue evicted it: " + workload->message;
  }
  return std::nullopt;
}

// Kueue may give any flavor whose labels the pod does not contradict.
std::optional<std::string> takeAdmission(ReconcileContext& context, api::Reservation& reservation) {
  api::WorkloadRef& ref = *reservation.workload;
  const auto pools = reservation.placement.pools();
  for (int slice = 0; slice < std::ssize(pools); ++slice) {
    const PoolSnapshot* pool = context.snapshot.pool(pools[static_cast<std::size_t>(slice)]);
    ref.topologyAware = ref.topologyAware || workloadOf(context, reservation, slice)->provisioned;
    for (const auto& [resource, name] : workloadOf(context, reservation, slice)->flavors) {
      const FlavorView* flavor = flavorNamed(context.seen.in(reservation.placement).kueue, name);
      if (pool == nullptr || flavor == nullptr ||
          !hasLabelsOf(pool->pool(), pool->nodes(), flavor->nodeLabels)) {
        std::string why = fmt::format(
            "Kueue gave the flavor {}, whose labels this pool's nodes are not known to have", name);
        context.avoid(reservation.placement.pool, context.tuning.maxBackoff, why);
        return why;
      }
      ref.topologyAware = ref.topologyAware || flavor->topologyAware;
      if (resource == api::resourceOf(reservation.placement.family())) ref.flavor = name;
    }
  }
  ref.admitted = reservation.awaitsRoom = true;
  // Kueue may have evicted other jobs for it, which must not happen at every try of a pool that is out of
  // stock.
  reservation.hasDisplaced = std::exchange(ref.pending, false);
  ref.partTime.reset();
  reservation.since = context.now;
  context.rankAgain();
  if (context.status.live() == nullptr)
    context.setCondition(kPlaced, false, "Provisioning", "waiting for " + describe(reservation.placement));
  context.tell("QuotaReserved", fmt::format("Getting {}, because Kueue has given quota in flavor {}",
                                            describe(reservation.placement), ref.flavor));
  return std::nullopt;
}

// These are the messages of Kueue's that no amount of waiting clears.
std::string withCure(const std::string& message) {
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (says("unavailable in ClusterQueue")) return message + "; add that resource to its coveredResources";
  if (says("is inactive")) return message + "; look at its stopPolicy and its Active condition";
  return message;
}

std::optional<std::string> awaitAdmission(ReconcileContext& context, api::Reservation& reservation,
                                          int admitted) {
  api::WorkloadRef& ref = *reservation.workload;
  const api::Placement& placement = reservation.placement;
  const WorkloadView* next = workloadOf(context, reservation, admitted);
  const bool refused = next != nullptr && next->considered && !next->quotaReserved;
  const PoolSnapshot* pool = context.snapshot.pool(placement.pool);
  const Duration timeout = pool != nullptr ? pool->pool().spec.provisionTimeout : 0s;
  const auto giveUp = [&](const std::string& why) {
    context.avoid(placement.pool, context.tuning.maxBackoff, why);
    return why;
  };
  if (inState<state::Moving>(context.status) && (refused || context.reached(reservation.since + timeout)))
    return giveUp("Kueue has no quota for both this and the running attempt");
  if (admitted > 0) ref.partTime = ref.partTime.value_or(context.now);
  if (ref.partTime && context.reached(*ref.partTime + timeout))
    return giveUp(fmt::format("Kueue admitted only {} of its {} slices", admitted, placement.slices()));

  ref.pending = ref.pending || refused || context.reached(reservation.since + kTimeToAnswer);
  if (!ref.pending || context.status.live() != nullptr) return std::nullopt;
  const std::string said =
      next != nullptr && next->considered ? withCure(next->message) : "Kueue has not answered yet";
  if (context.setCondition(kPlaced, false, "WaitingForQuota",
                           fmt::format("it waits in Kueue's queue {}: {}", ref.queue, said)))
    context.tell("Waiting", fmt::format("Waiting at no cost in Kueue's queue {} for {}", ref.queue,
                                        describe(placement)));
  // Kueue may refuse a flavor that has quota, as when no topology domain has room. Another pool may do
  // better.
  const auto& candidates = context.rank().candidates;
  const auto elsewhere = [&](const planner::Candidate& each) {
    return each.rejectReason == planner::RejectReason::None && each.placement.pool != placement.pool;
  };
  if (refused && std::ranges::any_of(candidates, elsewhere) && context.reached(reservation.since + timeout))
    return giveUp("Kueue says: " + said);
  return std::nullopt;
}

CreateWorkload requestFor(const ReconcileContext& context, const api::Reservation& reservation, int slice) {
  const KueueView& kueue = context.seen.in(reservation.placement).kueue;
  const FlavorView* chosen = flavorNamed(kueue, reservation.workload->flavor);
  CreateWorkload request{slice, context.seen.priority, chosen != nullptr ? chosen->nodeLabels : Labels{}};
  const PoolSnapshot& pool =
      *context.snapshot.pool(reservation.placement.pools().at(static_cast<std::size_t>(slice)));
  // Another slice's pool may have a flavor of its own.
  if (!hasLabelsOf(pool.pool(), pool.nodes(), request.nodeLabels)) request.nodeLabels.clear();
  for (const FlavorView& other : kueue.flavors) {
    for (const auto& label : other.nodeLabels) {
      if (!hasLabelsOf(pool.pool(), pool.nodes(), {label})) request.otherLabels.emplace_back(label);
    }
  }
  return request;
}

bool owns(const Boxed<api::WorkloadRef>& ref, const WorkloadView& workload) {
  return ref && workload.name.starts_with(ref->name);
}

// Returns an empty string if the job's queue can be used in any of its clusters.
std::string problemWithQueues(const ReconcileContext& context) {
  std::string problem;
  for (const auto& [name, cluster] : context.seen.clusters) {
    if (!context.spec.allowsCluster(name)) continue;
    if (cluster.kueue.problem.empty()) return "";
    if (problem.empty()) problem = aboutCluster(name, cluster.kueue.problem);
  }
  return problem;
}

void releaseWorkloads(ReconcileContext& context, const std::string& cluster, const KueueView& kueue) {
  const api::JobStatus& status = context.status;
  const auto& reservation = status.reservation;
  for (const WorkloadView& workload : kueue.workloads) {
    const auto attempt = std::ranges::find_if(
        status.attempts, [&](const api::Attempt& each) { return owns(each.workload, workload); });
    const bool known = attempt != status.attempts.end();
    if ((reservation && owns(reservation->workload, workload)) || (known && !attempt->endTime)) continue;
    // It is kept as the record that the job must wait. Kueue frees no quota for a Workload that has no Job.
    if (!workload.active && !status.finished()) {
      if (workload.quotaReserved) context.act(ReleaseQuota{workload.name, cluster});
      continue;
    }
    // Kueue leaves an evicted Job suspended, with no pod that would cause it to be stopped.
    if (known && !endedByItself(*attempt)) context.act(StopAttempt{attempt->number, {}, cluster});
    context.act(DeleteWorkload{workload.name, workload.uid, cluster});
  }
}

}  // namespace

bool isBarredByKueue(ReconcileContext& context) {
  if (const std::string problem = problemWithQueues(context); !problem.empty()) {
    context.setCondition(kPlaced, false, "NotAdmitted", "see the Admitted condition");
    if (context.setCondition(api::condition::kAdmitted, false, "QueueUnusable", problem))
      context.warn("QueueUnusable", "Not starting, because " + problem);
    return true;
  }
  for (const auto& [name, cluster] : context.seen.clusters) {
    const auto inactive = std::ranges::find(cluster.kueue.workloads, false, &WorkloadView::active);
    if (inactive == cluster.kueue.workloads.end()) continue;
    const std::string why = aboutCluster(
        name, fmt::format("its Workload {} is deactivated; set its spec.active to true, or delete it",
                          inactive->name));
    if (context.setCondition(kPlaced, false, "WorkloadDeactivated", why))
      context.warn("WorkloadDeactivated", "Waiting at no cost: " + why);
    return true;
  }
  return false;
}

std::optional<std::string> followWorkloads(ReconcileContext& context, api::Reservation& reservation) {
  if (context.seen.in(reservation.placement).kueue.queue !=
      (reservation.workload ? reservation.workload->queue : ""))
    return "its queue in Kueue has changed";
  if (!reservation.workload || !reservation.checked) return std::nullopt;
  if (auto lost = lossOf(context, reservation)) return lost;
  if (reservation.workload->admitted) return std::nullopt;
  const int admitted = slicesAdmitted(context, reservation);
  return admitted == reservation.placement.slices() ? takeAdmission(context, reservation)
                                                    : awaitAdmission(context, reservation, admitted);
}

std::optional<Outcome> evictionOf(const ReconcileContext& context, const api::Attempt& attempt) {
  using api::AttemptEnd;
  for (int slice = 0; attempt.workload && slice < attempt.placement.slices(); ++slice) {
    const WorkloadView* workload = workloadOf(context, attempt, slice);
    // Once the pods run, it is for Kueue to stop them, and it may only have been uninstalled.
    if (workload == nullptr && !attempt.gangComplete)
      return Outcome{AttemptEnd::Displaced, std::nullopt, "its Workload was deleted"};
    if (workload == nullptr) continue;
    // These two would recur at once, so they count towards the job's back-off.
    if (workload->outOfSync)
      return Outcome{
          AttemptEnd::NotStarted, api::Cause::PodRefused,
          "Kueue finds that its batch Job differs from its Workload; a webhook may be changing the Job"};
    if (workload->eviction == kNotReady)
      return Outcome{attempt.runningTime ? AttemptEnd::Preempted : AttemptEnd::NotStarted,
                     api::Cause::PodRemoved, "Kueue evicted it: " + workload->message};
    if (!workload->eviction.empty())
      return Outcome{AttemptEnd::Displaced, std::nullopt,
                     workload->eviction == "Preempted"
                         ? "Kueue evicted it to give its quota to another Workload"
                         : "Kueue evicted it: " + workload->message};
  }
  return std::nullopt;
}

void actOnWorkloads(ReconcileContext& context) {
  for (const auto& [name, cluster] : context.seen.clusters) releaseWorkloads(context, name, cluster.kueue);
  const auto& reservation = context.status.reservation;
  if (!reservation || stateOf(*reservation) != ReservationState::Admitting) return;
  const int slice = slicesAdmitted(context, *reservation);
  if (slice < reservation->placement.slices() && workloadOf(context, *reservation, slice) == nullptr)
    context.act(requestFor(context, *reservation, slice));
}

}  // namespace trimtab::core
