// The live attempt: what ends it, and what follows once every pod is confirmed ended.
#include <fmt/core.h>

#include "base/text.h"
#include "lifecycle/job_turn.h"
#include "lifecycle/outcome.h"

namespace trimtab::lifecycle {
namespace {

using api::AttemptEnd;
using namespace api::condition;

// Beyond the grace period, how long a stop may take before the job says it is blocked.
constexpr Duration kStopPatience = 1min;

// Attempts preempted in a row before their first checkpoint, after which the job leaves the pool alone.
constexpr int kFruitlessAttempts = 3;
constexpr Duration kFruitlessAvoidance = 1h;

// A trainer that has started may write a checkpoint, which binds later attempts.
void settleOrigin(api::JobStatus& status, const api::Placement& placement) {
  if (!status.origin) status.origin = api::Origin{placement.accelerator};
  auto& chips = placement.family() == api::Family::Gpu ? status.origin->gpuChips : status.origin->tpuChips;
  if (!chips) chips = placement.chips;
}

// What the pods showed as they ended can overturn the first verdict.
void reviseVerdict(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // A trainer's exit, and the other ranks' failure, show before its pod says that it was taken away.
  if (const auto disruption = findDisruption(pods);
      disruption &&
      (endedByItself(attempt) || attempt.end == AttemptEnd::Stalled || attempt.end == AttemptEnd::Paused)) {
    attempt.failure.reset();
    attempt.end = disruption->end;
    attempt.message = disruption->message;
  }
  const auto steps = turn.spec.work.steps;
  if (attempt.end != AttemptEnd::Finished && steps && attempt.endStep >= steps &&
      allTrainersSucceeded(attempt, pods)) {
    attempt.end = AttemptEnd::Finished;
    attempt.failure.reset();
    attempt.message = "the step reached work.steps";
  }
}

void finish(JobTurn& turn, bool succeeded, const std::string& reason, const std::string& message) {
  turn.status.phase = succeeded ? api::Phase::Succeeded : api::Phase::Failed;
  turn.status.target.reset();
  turn.setCondition(succeeded ? kSucceeded : kFailed, true, reason, message);
  turn.decision.events.push_back({!succeeded, api::nameOf(turn.status.phase), message});
}

void leaveFruitlessPool(JobTurn& turn, const std::string& pool) {
  if (!turn.spec.checkpoint) return;
  const Duration firstSave =
      planner::startupOf(turn.job, turn.tuning.assumptions) + turn.spec.checkpoint->interval;
  int inARow = 0;
  for (const api::Attempt& each : turn.status.attempts) {
    if (each.placement.pool != pool) continue;
    inARow = each.end == AttemptEnd::Preempted && *each.endTime - each.startTime < firstSave ? inARow + 1 : 0;
  }
  if (inARow < kFruitlessAttempts) return;
  // With nowhere else to go, a long wait would only keep the job from finding out that the pool has calmed.
  const bool elsewhere = std::ranges::any_of(turn.rank().candidates, [&](const planner::Candidate& each) {
    return each.placement.pool != pool && each.obstacle <= planner::Obstacle::Unavailable;
  });
  turn.avoid(pool,
             elsewhere ? doubling(kFruitlessAvoidance, inARow - kFruitlessAttempts + 1, 24h)
                       : turn.tuning.mostBackoff,
             "its nodes keep being preempted before a checkpoint is written");
}

void learnFromOutOfMemory(api::JobStatus& status, const api::Placement& placement) {
  const double held = planner::findChip(placement.accelerator)->memoryGiB * placement.chips;
  status.outOfMemoryGiB = std::max(status.outOfMemoryGiB.value_or(0), held);
  // A size that Trimtab chose, and that never trained, binds nothing.
  if (!status.progress.step && status.origin)
    status.origin->gpuChips = status.origin->tpuChips = std::nullopt;
}

void countEnd(JobTurn& turn, const api::Attempt& attempt) {
  api::JobStatus& status = turn.status;
  const std::string spent = formatMoney(status.cost.meter.settled);
  const std::string which = fmt::format("Attempt {} ({})", attempt.number, formatMoney(attempt.cost));
  switch (*attempt.end) {
    case AttemptEnd::Finished: {
      const auto& baseline = status.cost.baseline;
      return finish(turn, true, "Finished",
                    fmt::format("Finished for {}{}", spent,
                                baseline ? fmt::format(", against {} as first asked on on-demand",
                                                       formatMoney(*baseline))
                                         : ""));
    }
    case AttemptEnd::Moved:
      ++status.migrations;
      return;
    case AttemptEnd::Preempted:
      ++status.preemptions;
      leaveFruitlessPool(turn, attempt.placement.pool);
      return turn.warn(
          "Preempted",
          fmt::format("{} was preempted: {}. The job {}, and no retry is used", which, attempt.message,
                      turn.spec.checkpoint ? "resumes from its checkpoint" : "starts again from zero"));
    case AttemptEnd::Paused:
      return;
    case AttemptEnd::OutOfMemory:
      if (!usesRetry(attempt)) {
        learnFromOutOfMemory(status, attempt.placement);
        return turn.warn(
            "OutOfMemory",
            fmt::format("{} ran out of memory with {:.0f} GiB. The next needs more, and no retry is used",
                        which, *status.outOfMemoryGiB));
      }
      [[fallthrough]];
    case AttemptEnd::Stalled:
    case AttemptEnd::Failed:
      if (++status.failures > turn.spec.retries) {
        return finish(
            turn, false, "RetriesUsed",
            fmt::format("Failed {} with spec.retries at {}, after spending {}: {}",
                        counted(status.failures, "time"), turn.spec.retries, spent, attempt.message));
      }
      return turn.warn("TrainerFailed", fmt::format("{} failed, using retry {} of {}: {}", which,
                                                    status.failures, turn.spec.retries, attempt.message));
    case AttemptEnd::Suspended:
      return turn.tell("Suspended",
                       fmt::format("Suspended after spending {}; its chips are released", spent));
    case AttemptEnd::NotStarted:
      return turn.warn("NotStarted",
                       fmt::format("{} was given up, and no retry is used: {}", which, attempt.message));
  }
}

// The operator may have been away when the pods ended. Their exit times are cut to the second.
Time endTimeOf(const std::vector<PodView>& pods, Time now) {
  Time last;
  for (const PodView& pod : pods) last = std::max(last, pod.exitTime.value_or(now) + 1s);
  return pods.empty() ? now : std::min(last, now);
}

// A pod that vanished unconfirmed may still be saving, until its kubelet's grace runs out or its VM goes.
bool mayStillWrite(JobTurn& turn, const api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (!attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes) return false;
  const bool nodeLives = std::ranges::any_of(attempt.nodeNames, [&](const std::string& name) {
    return turn.node(attempt.placement, name) != nullptr &&
           std::ranges::count(pods, name, &PodView::node) == 0;
  });
  return nodeLives && !turn.reached(*attempt.stopTime + gracePeriod(turn.spec));
}

void closeWhenEnded(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // Pods of a gang that was never complete are still gated, and will never run.
  const auto alive = std::ranges::find(pods, false, &PodView::ended);
  if (attempt.gangComplete && alive != pods.end()) {
    if (!turn.reached(*attempt.stopTime + gracePeriod(turn.spec) + kStopPatience)) return;
    const std::string message = fmt::format(
        "pod {} has not been confirmed ended, so nothing else may write the checkpoint. If the VM of node {} "
        "is gone "
        "for good, run: kubectl delete node {}",
        alive->name, alive->node, alive->node);
    if (turn.setCondition(kBlocked, true, "PodNotEnded", message)) turn.warn("Blocked", message);
    // There is no telling how long this lasts, so nothing else is held meanwhile.
    turn.status.target.reset();
    std::erase_if(attempt.nodeNames, [&](const std::string& node) {
      return std::ranges::none_of(pods, [&](const PodView& pod) { return pod.node == node && !pod.ended; });
    });
    return;
  }
  if (mayStillWrite(turn, attempt, pods)) return;
  api::removeCondition(turn.status.conditions, kBlocked);
  reviseVerdict(turn, attempt, pods);
  closeAccounts(turn, attempt, endTimeOf(pods, turn.now));
  countEnd(turn, attempt);
  passOnLessons(turn);
  turn.rankAgain();
}

}  // namespace

// Running out of accelerator memory is free only if it teaches something, for which the chip must be known.
bool usesRetry(const api::Attempt& attempt) {
  if (attempt.end != AttemptEnd::OutOfMemory)
    return attempt.end == AttemptEnd::Failed || attempt.end == AttemptEnd::Stalled;
  return planner::findChip(attempt.placement.accelerator) == nullptr ||
         (attempt.failure && attempt.failure->reason == kHostOutOfMemory);
}

void superviseAttempt(JobTurn& turn) {
  api::Attempt* attempt = turn.status.live();
  if (attempt == nullptr) return;
  const auto pods = turn.podsOf(*attempt);
  if (std::ranges::any_of(pods, &PodView::started)) settleOrigin(turn.status, attempt->placement);

  attempt->limited = attempt->limited || turn.spec.goal.budget;

  if (!attempt->end) {
    if (auto outcome = judgeAttempt(*attempt, pods)) {
      if (outcome->end == AttemptEnd::NotStarted)
        turn.avoid(attempt->placement.pool, turn.tuning.stockoutBackoff, outcome->message);
      turn.stopAttempt(outcome->end, std::move(outcome->message));
      attempt->failure = std::move(outcome->failure);
    } else if (const char* why = turn.suspension()) {
      turn.stopAttempt(AttemptEnd::Suspended, why);
    } else if (mustStopForBudget(turn)) {
      turn.stopAttempt(AttemptEnd::Suspended, "it would otherwise pass spec.goal.budgetUSD");
      turn.status.target.reset();
    } else if (turn.stalled) {
      turn.stopAttempt(AttemptEnd::Stalled, api::findCondition(turn.status.conditions, kStalled)->message);
    } else if (!attempt->runningTime) {
      seeThroughStart(turn, *attempt, pods);
    }
  }
  if (attempt->end) closeWhenEnded(turn, *attempt, pods);
}

}  // namespace trimtab::lifecycle
