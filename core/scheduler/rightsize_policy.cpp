#include "core/scheduler/rightsize_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::condition::kRightsized;

Proposal planMove(const SchedulingContext& context) {
  const planner::Ranking& ranking = context.rank();
  auto [to, preferences] =
      context.choose([&](const planner::Candidate& each) { return isWorthwhile(ranking, each); });
  // If other jobs get the nodes, this one may stay, unless it has to move. Staying must rank below every
  // option.
  if (ranking.staying->rejectReason == planner::RejectReason::None)
    preferences.costOfStaying =
        std::max(ranking.staying->cost, preferences.options.back().cost + Money::fromUsd(0.01));
  const std::string reason = explainMove(context.job, ranking, to, true);
  Proposal proposal =
      decide(Reserve{{to.placement, reason, context.now}, std::move(preferences)},
             SetCondition{kRightsized, false, "Moving", reason},
             Notice{false, "MovePlanned", "Getting nodes for a move to " + describe(to.placement)});
  warnOfSplit(proposal, context.job, to.placement);
  return proposal;
}

Proposal considerMove(const SchedulingContext& context) {
  const planner::Ranking& ranking = context.rank();
  if (!ranking.waitFor.empty()) {
    const std::string why = waitingReason(ranking);
    return decide(
        Stop{api::AttemptEnd::Paused, why},
        Notice{false, "Pausing",
               fmt::format("Saving and pausing to wait for {}, which is cheaper and still meets the deadline",
                           ranking.waitFor)});
  }
  const planner::Candidate* best = planner::bestMove(ranking);
  if (best == nullptr || !isWorthwhile(ranking, *best)) return {};
  if (context.job.spec.rightsizing == api::Rightsizing::Auto) return planMove(context);

  const std::string why = explainMove(context.job, ranking, *best, true);
  return decide(SetCondition{
      kRightsized, false, "MoveRecommended", why,
      Notice{false, "MoveRecommended", "Recommending a move " + summarizeMove(context.job, ranking, *best)}});
}

Proposal moveWhenHeld(const SchedulingContext& context, const api::Reservation& reservation) {
  if (!context.reservationIsHeld()) return decide();
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate& to = *ranking.find(reservation.placement);
  if (!isStillWorthwhile(context.job, ranking, to)) return decide(Cancel{"the move no longer repays itself"});

  api::Reservation updated = reservation;
  updated.reason = explainMove(context.job, ranking, to, true);
  return decide(Reserve{updated}, Stop{api::AttemptEnd::Moved, updated.reason},
                Notice{false, "Migrating", "Moving " + summarizeMove(context.job, ranking, to)});
}

}  // namespace

Proposal RightsizePolicy::propose(const SchedulingContext& context) const {
  const JobState current = stateOf(context.job.status);
  if (std::holds_alternative<state::Running>(current)) return considerMove(context);
  const auto* moving = std::get_if<state::Moving>(&current);
  return moving != nullptr && !moving->reservation->purpose ? moveWhenHeld(context, *moving->reservation)
                                                            : Proposal{};
}

}  // namespace trimtab::core
