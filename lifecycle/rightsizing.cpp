// Moves a running job: choose a target, hold its nodes, weigh the move again, and only then stop.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"
#include "planner/moves.h"

namespace trimtab::lifecycle {
namespace {

using api::condition::kRightsized;

// A move that the deadline or the user's own edit demands needs no measurement; any other does.
bool mayJudge(const JobTurn& turn, const planner::Ranking& ranking) {
  if (!ranking.staying || !ranking.staying->priced) return false;
  // No placement cures a hang, whatever the deadline says.
  if (turn.halted && ranking.staying->obstacle != planner::Obstacle::Unfit) return false;
  if (ranking.staying->obstacle != planner::Obstacle::None) return true;
  return turn.profiled && !turn.pool(ranking.staying->placement.pool)->cloudDown;
}

void explainMissingCheckpoint(JobTurn& turn, const planner::Ranking& ranking) {
  api::TrainingJob resumable = turn.job;
  resumable.spec.checkpoint.emplace();
  const planner::Ranking could = turn.rank(resumable);
  std::string message = "with no spec.checkpoint the job is never moved";
  if (could.choice() != nullptr && ranking.staying && could.choice()->cost < ranking.staying->cost) {
    message += fmt::format("; with one it could run on {} and save {}", describe(could.choice()->placement),
                           formatMoney(ranking.staying->cost - could.choice()->cost));
  }
  turn.setCondition(kRightsized, false, "NoCheckpoint", message);
}

void planMove(JobTurn& turn, const planner::Ranking& ranking) {
  const planner::Candidate& to =
      turn.bid([&](const planner::Candidate& each) { return isWorthwhile(ranking, each); });
  // Of several jobs that want the same nodes, each may stay instead; one that has to move may not.
  if (ranking.staying->obstacle == planner::Obstacle::None) {
    turn.decision.costOfStaying =
        std::max(ranking.staying->cost, turn.decision.bids.back().cost + Money::fromUsd(0.01));
  }
  const std::string reason = explainMove(turn.job, ranking, to, true);
  turn.status.target = api::Target{to.placement, reason, turn.now};
  turn.setCondition(kRightsized, false, "Moving", reason);
  turn.tell("MovePlanned", "Securing nodes for a move, as " + reason);
}

}  // namespace

void considerMove(JobTurn& turn) {
  if (turn.healthyAttempt() == nullptr || turn.status.target) return;
  if (turn.spec.rightsizing == api::Rightsizing::Disabled)
    return api::removeCondition(turn.status.conditions, kRightsized);
  const planner::Ranking& ranking = turn.rank();
  if (!turn.spec.checkpoint) return explainMissingCheckpoint(turn, ranking);
  if (api::findCondition(turn.status.conditions, api::condition::kResumeFailed) != nullptr) {
    turn.setCondition(kRightsized, false, api::condition::kResumeFailed,
                      "a move would lose work; see the ResumeFailed condition");
    return;
  }
  if (!mayJudge(turn, ranking)) return;

  const planner::Candidate* best = planner::bestMove(ranking);
  if (!ranking.waitFor.empty()) {
    const std::string why = waitingReason(ranking);
    turn.stopAttempt(api::AttemptEnd::Paused, why);
    turn.tell("Pausing",
              fmt::format("Saving and releasing {}: {}", describe(ranking.staying->placement), why));
  } else if (best == nullptr || !isWorthwhile(ranking, *best)) {
    if (turn.profiled && considerConsolidation(turn)) return;
    const std::string why = best != nullptr
                                ? explainMove(turn.job, ranking, *best, false)
                                : fmt::format("no other placement is open; finishing here costs {}",
                                              formatMoney(ranking.staying->cost));
    if (turn.setCondition(kRightsized, true, "Staying", why)) turn.tell("Staying", "Staying, as " + why);
  } else if (turn.spec.rightsizing == api::Rightsizing::Recommend) {
    const std::string why = explainMove(turn.job, ranking, *best, true);
    if (turn.setCondition(kRightsized, false, "MoveRecommended", why)) {
      turn.tell("MoveRecommended", "With spec.rightsizing Auto the job would move, as " + why);
    }
  } else {
    planMove(turn, ranking);
  }
}

void moveWhenHeld(JobTurn& turn) {
  auto& target = turn.status.target;
  if (turn.healthyAttempt() == nullptr || !target) return;

  const planner::Ranking& ranking = turn.rank();
  if (turn.spec.rightsizing != api::Rightsizing::Auto)
    return turn.dropMove("spec.rightsizing is no longer Auto");
  if (!turn.job.movable()) return turn.dropMove("the job did not resume from its checkpoint");
  if (turn.seen.readingAwaited) return;
  if (!mayJudge(turn, ranking))
    return turn.dropMove(turn.halted ? "the job's step is not advancing"
                                     : "the job's readings or its node pool are out of reach");

  if (target->purpose == api::MovePurpose::Consolidation) return consolidateWhenHeld(turn);
  if (!turn.targetIsHeld()) return;

  const planner::Candidate& to = *ranking.find(target->placement);
  if (!isStillWorthwhile(turn.job, ranking, to))
    return turn.dropMove(explainMove(turn.job, ranking, to, false));
  target->reason = explainMove(turn.job, ranking, to, true);
  turn.stopAttempt(api::AttemptEnd::Moved, target->reason);
  turn.tell("Migrating", "Saving and moving, as " + target->reason);
}

}  // namespace trimtab::lifecycle
