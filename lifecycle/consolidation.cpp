// Moves a small job to a fuller node of its pool, when the node that this frees repays the move.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

// The finishing times are estimates, so the saving must be this many times the cost.
constexpr double kLeastReturn = 3;

bool canShrink(const PoolBook& book) {
  const api::PoolSpec& spec = book.pool().spec;
  return spec.scaling != api::Scaling::Fixed && spec.capacity != api::Capacity::Reserved && !spec.paused &&
         std::ssize(book.nodes()) > spec.minNodes;
}

}  // namespace

bool considerConsolidation(JobTurn& turn) {
  const api::Attempt& attempt = *turn.healthyAttempt();
  const planner::Ranking& ranking = turn.rank();
  const planner::Candidate* same = ranking.find(attempt.placement);
  const PoolBook& book = *turn.pool(attempt.placement.pool)->book;
  const Duration pause =
      turn.spec.checkpoint->saveTime + planner::startupOf(turn.job, turn.tuning.assumptions);
  const bool hurried = turn.spec.goal.optimize == api::Optimize::Time || ranking.deadlineAtRisk ||
                       (ranking.slack && *ranking.slack < 2 * pause);
  if (!turn.job.movable() || hurried || same == nullptr || same->obstacle > planner::Obstacle::NotWorthIt ||
      !canShrink(book))
    return false;

  const std::string& node = attempt.nodeNames.front();
  const auto vacancy = book.vacancyOf(node);
  if (!vacancy) return false;
  const planner::Pool& pool = book.pool();
  const Time freed = turn.now + pause + pool.spec.idleTimeout;
  const Money saving =
      pool.rateFor(pool.chipsPerNode) * (std::min(vacancy->lastFinish, vacancy->hostsUntil) - freed);
  const Money cost = pool.rateFor(vacancy->chipsToMove) * pause;
  if (saving <= cost * kLeastReturn || ranking.staying->time < kLeastReturn * pause) return false;

  const std::string reason = fmt::format(
      "node {} is at most half full: moving its jobs to fuller nodes costs {} and frees it, saving {}", node,
      formatMoney(cost), formatMoney(saving - cost));
  turn.status.target =
      api::Target{attempt.placement, reason, turn.now, false, {}, api::MovePurpose::Consolidation};
  turn.setCondition(api::condition::kRightsized, false, "Consolidating", reason);
  turn.tell("MovePlanned", "Securing room for a move, as " + reason);
  return true;
}

void consolidateWhenHeld(JobTurn& turn) {
  const api::Target& target = *turn.status.target;
  if (turn.pool(target.placement.pool)->book->grantedTo(turn.job.meta.uid).empty())
    return turn.dropMove("the room on a fuller node has been taken");
  if (!turn.targetIsHeld()) return;
  turn.stopAttempt(api::AttemptEnd::Moved, target.reason);
  turn.tell("Migrating", "Saving and moving, as " + target.reason);
}

}  // namespace trimtab::lifecycle
