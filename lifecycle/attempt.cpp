// The live attempt, from its launch until every pod is confirmed ended.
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
// A pod that is on its node and shows no error may be pulling a large image, and gets this many timeouts.
constexpr int kTimeoutsForQuietPods = 3;

// Attempts preempted in a row before their first checkpoint, after which the job leaves the pool alone.
constexpr int kFruitlessAttempts = 3;
constexpr Duration kFruitlessAvoidance = 1h;

// Why the attempt cannot start, if it should be given up now.
std::optional<std::string> startProblem(JobTurn& turn, const api::Attempt& attempt,
                                        const std::vector<PodView>& pods) {
  const PoolSight* sight = turn.pool(attempt.placement.pool);
  if (sight == nullptr) return "its AcceleratorPool was deleted";
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = sight->book->node(name);
    if (node == nullptr || !node->ready) return fmt::format("node {} went away", name);
  }
  const Duration timeout = sight->book->pool().spec.provisionTimeout;
  if (!turn.reached(attempt.startTime + timeout)) return std::nullopt;

  std::string problem;
  if (!attempt.gangComplete) {
    problem = fmt::format("only {} of {} were created; \"kubectl describe jobs\" shows why", pods.size(),
                          counted(attempt.placement.nodes, "pod"));
  }
  for (const PodView& pod : pods) {
    if (attempt.gangComplete && (pod.node.empty() || !pod.trouble.empty())) {
      problem = fmt::format("pod {} could not start: {}", pod.name,
                            pod.trouble.empty() ? "it was not scheduled" : pod.trouble);
    }
  }
  if (problem.empty() && !turn.reached(attempt.startTime + kTimeoutsForQuietPods * timeout))
    return std::nullopt;
  if (problem.empty())
    problem =
        "its containers had not started; \"kubectl describe pods\" shows if a volume or an image is at fault";
  const Duration waited = turn.now - attempt.startTime;
  problem = fmt::format("after {}, {}", formatDuration(waited), problem);
  turn.avoid(attempt.placement.pool, 3 * waited, problem);
  return problem;
}

void seeThroughStart(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods) {
  attempt.gangComplete = attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes;
  if (attempt.gangComplete && std::ranges::all_of(pods, &PodView::started)) {
    attempt.runningTime = turn.now;
    std::erase_if(turn.status.avoid,
                  [&](const api::AvoidedPool& each) { return each.pool == attempt.placement.pool; });
    turn.tell("Started",
              fmt::format("Attempt {} is running on {}", attempt.number, describe(attempt.placement)));
  } else if (auto problem = startProblem(turn, attempt, pods)) {
    turn.stopAttempt(AttemptEnd::NotStarted, std::move(*problem));
  }
}

// A trainer that has started may write a checkpoint, which binds later attempts.
void settleOrigin(api::JobStatus& status, const api::Placement& placement) {
  if (!status.origin) status.origin = api::Origin{placement.accelerator};
  auto& chips = placement.family() == api::Family::Gpu ? status.origin->gpuChips : status.origin->tpuChips;
  if (!chips) chips = placement.chips;
}

// What the pods showed as they ended can overturn the first verdict.
void reviseVerdict(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // A trainer's exit, and the other ranks' failure, show before its pod says that it was taken away.
  if (const auto disruption = findDisruption(pods); disruption && endedByItself(attempt)) {
    attempt.end = disruption->end;
    attempt.message = disruption->message;
  }
  const auto steps = turn.spec.work.steps;
  if (attempt.end != AttemptEnd::Finished && steps && attempt.endStep >= steps &&
      allTrainersSucceeded(attempt, pods)) {
    attempt.end = AttemptEnd::Finished;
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
  turn.avoid(pool, doubling(kFruitlessAvoidance, inARow - kFruitlessAttempts + 1, 24h),
             "its nodes keep being preempted before a checkpoint is written");
}

// False if nothing can be learned, because the chip's memory is unknown.
bool learnFromOutOfMemory(api::JobStatus& status, const api::Placement& placement) {
  const planner::Chip* chip = planner::findChip(placement.accelerator);
  if (chip == nullptr) return false;
  status.outOfMemoryGiB = std::max(status.outOfMemoryGiB.value_or(0), chip->memoryGiB * placement.chips);
  // A size that Trimtab chose, and that never trained, binds nothing.
  if (!status.progress.step && status.origin)
    status.origin->gpuChips = status.origin->tpuChips = std::nullopt;
  return true;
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
      if (learnFromOutOfMemory(status, attempt.placement)) {
        return turn.warn(
            "OutOfMemory",
            fmt::format("{} ran out of memory with {:.0f} GiB. The next needs more, and no retry is used",
                        which, *status.outOfMemoryGiB));
      }
      [[fallthrough]];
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
  api::removeCondition(turn.status.conditions, kBlocked);
  reviseVerdict(turn, attempt, pods);
  closeAccounts(turn, attempt, endTimeOf(pods, turn.now));
  countEnd(turn, attempt);
  passOnLessons(turn);
  turn.rankAgain();
}

}  // namespace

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
    } else if (turn.spec.suspend) {
      turn.stopAttempt(AttemptEnd::Suspended, "spec.suspend is set");
    } else if (mustStopForBudget(turn)) {
      turn.stopAttempt(AttemptEnd::Suspended, "it would otherwise pass spec.goal.budgetUSD");
      turn.status.target.reset();
    } else if (!attempt->runningTime) {
      seeThroughStart(turn, *attempt, pods);
    }
  }
  if (attempt->end) closeWhenEnded(turn, *attempt, pods);
}

}  // namespace trimtab::lifecycle
