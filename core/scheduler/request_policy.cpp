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
  if (!ranking.waitFor.empty()) return hoped.worthMoving;
  const Candidate* other =
      ranking.choice() != nullptr ? delivered.find(ranking.choice()->placement) : nullptr;
  return other == nullptr || &hoped <= other;
}

// Whether the job could wait, and still get nodes that its deadline can rely on. The free nodes of a Fixed
// pool may go to another job meanwhile.
bool isSureFallback(const Candidate& candidate) {
  return candidate.rejectReason == RejectReason::None && candidate.steady() && candidate.elastic;
}

// When a job that could start elsewhere stops waiting for its request.
Time giveUpTimeOf(const SchedulingContext& context, const Candidate& awaited) {
  const api::TrainingJob& job = context.job;
  const Ranking& ranking = context.rank();
  const Time since = job.status.capacityRequest->since;
  const planner::Pool& pool = context.snapshot.pool(awaited.placement.pool)->pool();
  if (job.spec.goal.optimize == api::Optimize::Time || !pool.isFlexStart()) return since;
  // It can still move when the nodes come, so it waits only where they have been coming quickly.
  const Duration brief = awaited.wait > pool.spec.provisionTimeout ? 0s : pool.spec.provisionTimeout;
  const bool movable = planner::isMovable(job);
  if (!(job.deadline() > context.now) || !awaited.cautiousTime) {
    const Duration elsewhere = std::min(ranking.choice()->time, context.tuning.maxOvertaking());
    return since + (movable ? brief : std::max(pool.nodeTimeout(), elsewhere));
  }
  const auto fallback = std::ranges::find_if(ranking.candidates, isSureFallback);
  if (fallback == ranking.candidates.end()) return since;
  // Half of the slack is kept, because on-demand nodes can be out of stock too.
  const Duration half = (*job.deadline() - *fallback->cautiousTime - fallback->backlog - since) / 2;
  return since + (movable ? std::min(brief, half) : half);
}

Proposal waitForRequest(const SchedulingContext& context, const Candidate& awaited) {
  const Candidate* choice = context.rank().choice();
  if (!isTemporary(awaited.rejectReason) || choice == nullptr) return {};
  const Time until = giveUpTimeOf(context, awaited);
  if (context.now >= until) return {};
  return decide(Wait{}, WakeAt{until},
                SetCondition{api::condition::kAdmitted, true, "Fits", "a pool can run the job"},
                SetCondition{api::condition::kPlaced, false, "WaitingForCheaperCapacity",
                             fmt::format("it waits in Google's queue for {} until {}, and then starts on {}",
                                         describe(awaited.placement),
                                         formatTime(std::chrono::floor<std::chrono::seconds>(until)),
                                         describe(choice->placement))});
}

const Candidate* bestToRequest(const SchedulingContext& context, const Ranking& delivered, bool needsNodes) {
  const auto best = std::ranges::find_if(delivered.candidates, [&](const Candidate& hoped) {
    const Candidate* real = context.rank().find(hoped.placement);
    return real != nullptr && isQueuedFor(*real) && wouldUse(context, delivered, hoped, needsNodes);
  });
  return best == delivered.candidates.end() ? nullptr : &*best;
}

// Whether the nodes have come and the job will use them, though perhaps with another size or leading slice.
bool takesDelivered(const SchedulingContext& context, const api::Placement& requested) {
  const Candidate* real = context.rank().find(requested);
  const Candidate* choice = context.rank().choice();
  if (real == nullptr || choice == nullptr || real->rejectReason != RejectReason::None) return false;
  return std::ranges::is_permutation(choice->placement.pools(), requested.pools());
}

// Says why the job should leave the queue, or returns null.
const char* reasonToWithdraw(const SchedulingContext& context, const Ranking& delivered, bool needsNodes) {
  const api::Placement& placement = context.job.status.capacityRequest->placement;
  if (needsNodes && takesDelivered(context, placement)) return nullptr;
  const Candidate* hoped = delivered.find(placement);
  if (hoped == nullptr) return "another placement is better";
  if (hoped->rejectReason != RejectReason::Stockout) {
    if (wouldUse(context, delivered, *hoped, needsNodes)) return nullptr;
    return needsNodes ? "another placement is better" : "the move no longer repays itself";
  }
  // Plain flex-start keeps no place between tries. A job whose patience is running stays, or it would begin
  // anew.
  const bool losesNothing = context.job.status.capacityRequest->provisioningRequest.empty() &&
                            (planner::isMovable(context.job) || context.rank().choice() == nullptr);
  return losesNothing && bestToRequest(context, delivered, needsNodes) != nullptr ? "it is out of stock"
                                                                                  : nullptr;
}

// `needsNodes` says that the job has nowhere to run, or soon will have.
Proposal reviewRequest(const SchedulingContext& context, bool needsNodes) {
  const auto& request = context.job.status.capacityRequest;
  const Ranking& ranking = context.rank();
  if (!request && std::ranges::none_of(ranking.candidates, isQueuedFor)) return {};
  const Ranking delivered = context.rankAsDelivered();
  if (request) {
    if (const char* why = reasonToWithdraw(context, delivered, needsNodes)) return decide(Withdraw{why});
    const Candidate* awaited = ranking.find(request->placement);
    return awaited != nullptr && inState<state::Queued>(context.job.status)
               ? waitForRequest(context, *awaited)
               : Proposal{};
  }
  const Candidate* best = bestToRequest(context, delivered, needsNodes);
  if (best == nullptr) return {};
  return decide(
      RequestCapacity{best->placement, fmt::format("{}: {}", describe(best->placement), costOf(*best))},
      Notice{false, "CapacityRequested",
             fmt::format("Joining Google's queue for {}, at no cost until the nodes come",
                         describe(best->placement))});
}

Proposal reviewWhileRunning(const SchedulingContext& context, const api::Attempt& attempt) {
  if (attempt.outdated || mustLeaveExpiringNodes(context)) return reviewRequest(context, true);
  return context.profiled ? reviewRequest(context, false) : Proposal{};
}

// A job that started on its other placement now would only have to move again.
Proposal preferDelivered(const SchedulingContext& context, const api::Reservation& reservation) {
  const auto& request = context.job.status.capacityRequest;
  if (!request || !reservation.victims.empty() || !takesDelivered(context, request->placement)) return {};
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
