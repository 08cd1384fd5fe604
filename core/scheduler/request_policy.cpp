#include "core/scheduler/request_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/scheduler/maintenance_policy.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using planner::Candidate;
using planner::Ranking;
using planner::RejectReason;

bool isQueuedFor(const Candidate& candidate) { return candidate.rejectReason == RejectReason::AwaitsCloud; }

// Whether the job would go there if the nodes came now. `delivered` is the ranking in which they have.
bool wouldUse(const SchedulingContext& context, const Ranking& delivered, const Candidate& hoped,
              bool needsNodes) {
  const Ranking& ranking = context.rank();
  if (ranking.waitFor == hoped.placement.pool) return true;
  if (!delivered.waitFor.empty() || hoped.rejectReason != RejectReason::None) return false;
  if (!needsNodes) return delivered.staying && delivered.staying->priced && isWorthwhile(delivered, hoped);
  return ranking.choice() == nullptr || &hoped <= delivered.find(ranking.choice()->placement);
}

// When a job that could start elsewhere stops waiting for its request.
Time endOfPatience(const SchedulingContext& context, const Candidate& awaited, const Candidate& fallback) {
  const api::TrainingJob& job = context.job;
  const Time since = job.status.capacityRequest->since;
  const planner::Pool& pool = context.snapshot.pool(awaited.placement.pool)->pool();
  if (job.spec.goal.optimize == api::Optimize::Time || !pool.isFlexStart()) return since;
  const bool hasDeadline = job.deadline() > context.now;
  const Duration margin = context.tuning.assumptions.profile + context.tuning.profileInterval;
  const Time lastStart = hasDeadline
                             ? *job.deadline() - std::max(fallback.time, fallback.cautiousTime.value_or(0s)) -
                                   fallback.backlog - margin
                             : kNever;
  // It can still move when the nodes come, so it waits only where they have been coming quickly.
  if (planner::isMovable(job))
    return awaited.wait > pool.spec.provisionTimeout
               ? since
               : std::min(lastStart, since + pool.spec.provisionTimeout);
  if (hasDeadline && fallback.cautiousTime) return lastStart;
  return since + std::max(pool.nodeTimeout(), std::min(fallback.time, context.tuning.maxOvertaking()));
}

Proposal waitForRequest(const SchedulingContext& context) {
  const Ranking& ranking = context.rank();
  const Candidate* awaited = ranking.find(context.job.status.capacityRequest->placement);
  if (!isQueuedFor(*awaited) || ranking.choice() == nullptr) return {};
  const Time until = endOfPatience(context, *awaited, *ranking.choice());
  if (context.now >= until) return {};
  return decide(Wait{}, WakeAt{until},
                SetCondition{api::condition::kAdmitted, true, "Fits", "a pool can run the job"},
                SetCondition{api::condition::kPlaced, false, "WaitingForCheaperCapacity",
                             fmt::format("it waits in Google's queue for {} until {}, and then starts on {}",
                                         describe(awaited->placement),
                                         formatTime(std::chrono::floor<std::chrono::seconds>(until)),
                                         describe(ranking.choice()->placement))});
}

// `needsNodes` says that the job has nowhere to run, or soon will have.
Proposal reviewRequest(const SchedulingContext& context, bool needsNodes) {
  const auto& request = context.job.status.capacityRequest;
  const Ranking& ranking = context.rank();
  if (!request && std::ranges::none_of(ranking.candidates, isQueuedFor)) return {};
  const Ranking delivered = context.rankAsDelivered();
  if (request) {
    // The pool may be backing off for another job's request, which says nothing about this one.
    const Candidate& hoped = *delivered.find(request->placement);
    if (hoped.rejectReason != RejectReason::Stockout && !wouldUse(context, delivered, hoped, needsNodes))
      return decide(
          Withdraw{needsNodes ? "another placement is better" : "the move no longer repays itself"});
    return inState<state::Queued>(context.job.status) ? waitForRequest(context) : Proposal{};
  }
  for (const Candidate& hoped : delivered.candidates) {
    const Candidate* real = ranking.find(hoped.placement);
    if (real == nullptr || !isQueuedFor(*real) || !wouldUse(context, delivered, hoped, needsNodes)) continue;
    return decide(
        RequestCapacity{hoped.placement, fmt::format("{}: {}", describe(hoped.placement), costOf(hoped))},
        Notice{false, "CapacityRequested",
               fmt::format("Joining Google's queue for {}, at no cost until the nodes come",
                           describe(hoped.placement))});
  }
  return {};
}

Proposal reviewWhileRunning(const SchedulingContext& context, const api::Attempt& attempt) {
  if (attempt.outdated || mustLeaveExpiringNodes(context)) return reviewRequest(context, true);
  return context.profiled ? reviewRequest(context, false) : Proposal{};
}

// A job that started on its other placement now would only have to move again.
Proposal preferDelivered(const SchedulingContext& context, const api::Reservation& reservation) {
  const auto& request = context.job.status.capacityRequest;
  if (!request || !reservation.victims.empty()) return {};
  const Candidate* best = context.rank().choice();
  if (best == nullptr || !best->placement.sameAs(request->placement)) return {};
  return decide(Cancel{fmt::format("the nodes of {} have come", request->placement.pool)});
}

}  // namespace

Proposal RequestPolicy::propose(const SchedulingContext& context) const {
  const api::JobStatus& status = context.job.status;
  if (inState<state::Queued>(status)) return reviewRequest(context, true);
  if (inState<state::Reserving>(status)) return preferDelivered(context, *status.reservation);
  if (!inState<state::Starting, state::Running>(status)) return {};
  const api::Attempt& attempt = *status.live();
  if (!planner::isMovable(context.job) && !attempt.outdated && !mustLeaveExpiringNodes(context))
    return status.capacityRequest ? decide(Withdraw{"the job has started, and cannot be moved"}) : Proposal{};
  return inState<state::Running>(status) ? reviewWhileRunning(context, attempt) : Proposal{};
}

}  // namespace trimtab::core
