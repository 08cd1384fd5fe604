#include "core/scheduler/consolidate_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/scheduler/vacancy.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// The finishing times are estimates, so the saving must be this many times the cost.
constexpr double kMinReturn = 3;

bool canShrink(const PoolSnapshot& snapshot) {
  const planner::Pool& pool = snapshot.pool();
  // An unpinned pod might come straight back to the node that it left.
  return pool.traits.elastic && !pool.traits.unpinned && pool.spec.capacity != api::Capacity::Reserved &&
         !pool.spec.paused && std::ssize(snapshot.nodes()) > pool.spec.minNodes;
}

Proposal considerMove(const SchedulingContext& context, const api::Attempt& attempt) {
  const api::TrainingJob& job = context.job;
  if (!context.profiled || !planner::isMovable(job)) return {};
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* same = ranking.find(attempt.placement);
  PoolSnapshot& snapshot = *context.snapshot.pool(attempt.placement.pool);
  const Duration pause = job.spec.checkpoint->saveTime + planner::startupOf(job, context.tuning.assumptions);
  const bool hurried = job.spec.goal.optimize == api::Optimize::Time || ranking.deadlineAtRisk ||
                       (ranking.slack && *ranking.slack < 2 * pause);
  if (hurried || same == nullptr || same->rejectReason > planner::RejectReason::NotWorthIt ||
      !canShrink(snapshot))
    return {};

  const std::string& node = attempt.nodeNames.front();
  const auto vacancy = vacancyOf(snapshot, node);
  if (!vacancy) return {};
  const planner::Pool& pool = snapshot.pool();
  const Time freed = context.now + pause + idleTimeOf(pool, context.tuning.assumptions);
  const Money saving =
      pool.rateFor(pool.chipsPerNode) * (std::min(vacancy->lastFinish, vacancy->hostsUntil) - freed);
  const Money cost = pool.rateFor(vacancy->chipsToMove) * pause;
  if (saving <= cost * kMinReturn || ranking.staying->time < kMinReturn * pause) return {};

  const std::string reason = fmt::format(
      "node {} is at most half full: moving its jobs to fuller nodes costs {} and frees it, saving {}", node,
      formatMoney(cost), formatMoney(saving - cost));
  return decide(Reserve{{.placement = attempt.placement,
                         .reason = reason,
                         .since = context.now,
                         .purpose = api::MovePurpose::Consolidation}},
                SetCondition{api::condition::kRightsized, false, "Consolidating", reason},
                Notice{false, "MovePlanned",
                       fmt::format("Getting room on a fuller node, because removing node {} would save {}",
                                   node, formatMoney(saving - cost))});
}

Proposal moveWhenHeld(const SchedulingContext& context, const api::Reservation& reservation) {
  if (context.snapshot.pool(reservation.placement.pool)->grantedTo(context.job.meta.uid).empty())
    return decide(Cancel{"the room on a fuller node has been taken"});
  if (!context.reservationIsHeld()) return decide();
  return decide(Stop{api::AttemptEnd::Moved, reservation.reason},
                Notice{false, "Migrating",
                       fmt::format("Moving to a fuller node, so that node {} can be removed",
                                   context.job.status.live()->nodeNames.front())});
}

}  // namespace

Proposal ConsolidatePolicy::propose(const SchedulingContext& context) const {
  const JobState current = stateOf(context.job.status);
  if (const auto* running = std::get_if<state::Running>(&current))
    return considerMove(context, *running->attempt);
  const auto* moving = std::get_if<state::Moving>(&current);
  if (moving == nullptr || moving->reservation->purpose != api::MovePurpose::Consolidation) return {};
  return moveWhenHeld(context, *moving->reservation);
}

}  // namespace trimtab::core
