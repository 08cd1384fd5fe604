#include "core/scheduler/kueue_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/scheduler/flavors.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using planner::Candidate;
using planner::RejectReason;

bool meetsDeadline(const SchedulingContext& context, const Candidate& candidate) {
  return context.now + candidate.time <= context.job.deadline().value_or(kNever);
}

// Two jobs that each had some of their slices admitted would keep each other waiting.
bool mayQueue(const SchedulingContext& context, const Candidate& candidate) {
  const api::Placement& placement = candidate.placement;
  if (!awaitsKueue(candidate.rejectReason)) return false;
  return placement.slices() == 1 || chooseFlavor(context, *context.snapshot.pool(placement.pool),
                                                 placement.partIn(placement.pool), placement.slices())
                                            ->multisliceJobsWaiting == 0;
}

Proposal joinQueue(const SchedulingContext& context) {
  const planner::Ranking& ranking = context.rank();
  if (ranking.choice() != nullptr || !ranking.waitFor.empty()) return {};
  const Candidate* best = nullptr;
  for (const Candidate& each : ranking.candidates) {
    if (mayQueue(context, each) &&
        (best == nullptr || (meetsDeadline(context, each) && !meetsDeadline(context, *best))))
      best = &each;
  }
  if (best == nullptr) return {};
  const std::string& queue = context.seen.in(best->placement).kueue.queue;
  Proposal proposal =
      decide(Reserve{{best->placement, fmt::format("{}: {}", describe(best->placement), costOf(*best)),
                      context.now}},
             SetCondition{api::condition::kPlaced, false, "WaitingForQuota",
                          fmt::format("it waits in Kueue's queue {}: {}", queue, best->rejected),
                          Notice{false, "Waiting",
                                 fmt::format("Waiting at no cost in Kueue's queue {} for {}", queue,
                                             describe(best->placement))}});
  warnOfSplit(proposal, context.job, best->placement);
  return proposal;
}

Proposal considerSwitch(const SchedulingContext& context, const api::Reservation& reservation) {
  const api::WorkloadRef& workload = *reservation.workload;
  const auto& seen = context.seen.in(reservation.placement).kueue.workloads;
  const auto first = std::ranges::find(seen, workload.name, &WorkloadView::name);
  const bool refused = workload.pending && first != seen.end() && first->considered && !first->quotaReserved;
  if (!refused && !reservation.awaitsRoom) return {};
  const planner::Ranking& ranking = context.rank();
  const Candidate* other = ranking.choice();
  if (other == nullptr || ranking.find(reservation.placement)->rejectReason <= RejectReason::TooSlow)
    return {};
  // The pods of the jobs that Kueue evicted for it may still be saving.
  if (const Time giveUpAt = reservation.since + context.tuning.maxBackoff; !refused && context.now < giveUpAt)
    return {{WakeAt{giveUpAt}}};
  return decide(Cancel{fmt::format("{} has room and quota now", other->placement.pool)});
}

// A move needs quota for both placements. If only the deadline is at stake, the job gives its own back first.
Proposal considerStop(const SchedulingContext& context) {
  if (!context.profiled || !planner::isMovable(context.job) || !context.rank().deadlineAtRisk ||
      !context.rank().staying)
    return {};
  const planner::Ranking& ranking = context.rank();
  const auto faster = std::ranges::find_if(ranking.candidates, [&](const Candidate& each) {
    return each.rejectReason == RejectReason::AwaitsOwnQuota && each.time < ranking.staying->time &&
           context.now + context.job.spec.checkpoint->saveTime + each.time <= context.job.deadline();
  });
  if (faster == ranking.candidates.end()) return {};
  const std::string why =
      fmt::format("the deadline needs {}, and Kueue has no quota for both", describe(faster->placement));
  return decide(Stop{api::AttemptEnd::Paused, why},
                Notice{false, "Pausing", "Saving and stopping first, because " + why});
}

}  // namespace

Proposal KueuePolicy::propose(const SchedulingContext& context) const {
  const auto hasQueue = [](const auto& cluster) { return !cluster.second.kueue.queue.empty(); };
  if (std::ranges::none_of(context.seen.clusters, hasQueue)) return {};
  const api::JobStatus& status = context.job.status;
  if (inState<state::Queued>(status)) return joinQueue(context);
  if (inState<state::Reserving>(status) && status.reservation->workload)
    return considerSwitch(context, *status.reservation);
  return inState<state::Running>(status) ? considerStop(context) : Proposal{};
}

}  // namespace trimtab::core
