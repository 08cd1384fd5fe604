#include "core/scheduler/preempt_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/planner/moves.h"
#include "core/scheduler/victims.h"
#include "core/scheduler/waiting.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using planner::Candidate;

// A running job that gained less would give its move up again once its victims had gone.
constexpr double kClearlySooner = 0.9;

bool meetsDeadline(const SchedulingContext& context, const Candidate& candidate) {
  const Duration saves = context.job.spec.checkpoint ? 2 * context.job.spec.checkpoint->saveTime : 0s;
  if (!candidate.cautiousTime || !(context.job.deadline() >= context.now + saves + candidate.time))
    return false;
  const auto& staying = context.rank().staying;
  return !staying || !staying->cautiousTime ||
         inSeconds(saves + *candidate.cautiousTime) < kClearlySooner * inSeconds(*staying->cautiousTime);
}

bool outranksAnyone(const SchedulingContext& context, const Candidate& candidate) {
  return std::ranges::any_of(candidate.placement.pools(), [&](const std::string& name) {
    return context.snapshot.pool(name)->lowestPriority() < context.seen.priority;
  });
}

Proposal reserve(const SchedulingContext& context, const Candidate& to, const Room& room) {
  const bool forDeadline = std::ranges::any_of(room.leavers, [&](const Allocation* each) {
    return !each->tenure.leaveBy && each->priority == context.seen.priority;
  });
  const char* why = forDeadline ? "it would otherwise miss its deadline" : "it has a higher priority";
  api::Reservation reservation{
      .placement = to.placement, .since = context.now, .awaitsRoom = true, .nominatedNodes = room.nodeNames};
  for (const Allocation* each : room.leavers) {
    if (std::ranges::count(reservation.victims, each->jobUid) == 0)
      reservation.victims.push_back(each->jobUid);
  }
  const std::string victims = counted(std::ssize(reservation.victims), "job");
  reservation.reason =
      fmt::format("{}: {}; it displaces {}, because {}", describe(to.placement), costOf(to), victims, why);
  Proposal proposal =
      decide(Reserve{std::move(reservation)},
             Notice{false, "Preempting",
                    fmt::format("Taking {} from {}, because {}", describe(to.placement), victims, why)});
  if (context.job.status.live() == nullptr)
    proposal.commands.emplace_back(
        SetCondition{api::condition::kPlaced, false, "Preempting",
                     fmt::format("waiting for {} to save and leave {}", victims, to.placement.pool)});
  warnOfSplit(proposal, context.job, to.placement);
  return proposal;
}

}  // namespace

Proposal PreemptPolicy::propose(const SchedulingContext& context) const {
  const api::TrainingJob& job = context.job;
  if (!context.tuning.preemption || !job.spec.mayPreempt || !context.seen.mayPreempt) return {};
  const bool queued = inState<state::Queued>(job.status);
  const bool mayMove = inState<state::Running>(job.status) && context.profiled && planner::isMovable(job) &&
                       !job.status.live()->outdated;
  if (!queued && !mayMove) return {};
  const planner::Ranking& ranking = context.rank();
  // Where the job is in one of Kueue's queues, it is for Kueue to make room.
  const auto mayClear = [&](const Candidate& each) {
    return isContended(each) && context.seen.in(each.placement).kueue.queue.empty();
  };
  if (!ranking.waitFor.empty() || std::ranges::none_of(ranking.candidates, mayClear)) return {};
  // A job that has somewhere to run displaces others only if it is too slow there.
  const bool homeless = queued && ranking.choice() == nullptr;
  if (!homeless && !ranking.deadlineAtRisk) return {};
  const bool forDeadline = !homeless || wouldMissDeadline(context);

  const Candidate* best = nullptr;
  std::optional<Room> room;
  const auto order = [&](const Candidate& each, const Room& cleared) {
    const bool sure = each.cautiousTime && !each.spot() && job.deadline() >= context.now + *each.cautiousTime;
    return std::tuple(forDeadline && !meetsDeadline(context, each), forDeadline && !sure,
                      each.charge() + cleared.loss);
  };
  for (const Candidate& each : ranking.candidates) {
    const bool rescues = forDeadline && meetsDeadline(context, each);
    if (!mayClear(each) || !(rescues || (homeless && outranksAnyone(context, each)))) continue;
    auto cleared = chooseVictims(context, each, rescues);
    if (cleared && (best == nullptr || order(each, *cleared) < order(*best, *room)))
      std::tie(best, room) = std::pair(&each, std::move(cleared));
  }
  return best == nullptr ? Proposal{} : reserve(context, *best, *room);
}

}  // namespace trimtab::core
