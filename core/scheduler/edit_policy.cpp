#include "core/scheduler/edit_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using api::condition::kUpToDate;

constexpr const char* kWhy = "the spec was edited";

Proposal restart(const SchedulingContext& context) {
  return decide(
      Stop{api::AttemptEnd::Edited, kWhy},
      Notice{
          false, "Restarting",
          context.job.spec.checkpoint
              ? "Saving and restarting, because the edit changes the pods or where they may run"
              : "Restarting from zero, because the edit changes the pods and there is no spec.checkpoint"});
}

Proposal reserve(const SchedulingContext& context, const api::Placement& placement, Preferences preferences) {
  Proposal proposal = decide(
      Reserve{
          {.placement = placement, .reason = kWhy, .since = context.now, .purpose = api::MovePurpose::Edit},
          std::move(preferences)},
      SetCondition{kUpToDate, false, "Restarting",
                   fmt::format("the job restarts with its edit once {} is ready", describe(placement))});
  warnOfSplit(proposal, context.job, placement);
  return proposal;
}

}  // namespace

Proposal EditPolicy::propose(const SchedulingContext& context) const {
  const api::Attempt* attempt = healthyAttempt(context.job.status);
  if (attempt == nullptr || !attempt->outdated) return {};
  if (context.job.status.reservation) return context.reservationIsHeld() ? restart(context) : decide();

  // An edit is no reason to leave a placement that it still allows.
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* same = ranking.find(attempt->placement);
  if (same != nullptr && same->rejectReason <= planner::RejectReason::NotWorthIt)
    return reserve(context, same->placement, {});
  if (ranking.choice() != nullptr) {
    auto [to, preferences] = context.choose();
    return reserve(context, to.placement, std::move(preferences));
  }
  // Kueue gives quota for the new pods only when the old ones have given theirs back.
  const auto awaitsKueue = [](const planner::Candidate& each) {
    return planner::awaitsKueue(each.rejectReason);
  };
  if (!ranking.waitFor.empty() || std::ranges::any_of(ranking.candidates, awaitsKueue))
    return restart(context);
  return decide(SetCondition{kUpToDate, false, "CannotRestart",
                             "the old pods run on, because the edited job cannot start. " + verdicts(ranking),
                             Notice{true, "CannotRestart",
                                    "Keeping the old pods, because the edited job cannot start " +
                                        nearestVerdict(ranking)}},
                WakeAt{context.now + context.tuning.profileInterval});
}

}  // namespace trimtab::core
