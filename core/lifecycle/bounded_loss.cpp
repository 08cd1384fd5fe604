#include "core/lifecycle/bounded_loss.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using api::Cause;

// Waves of preemptions tend to pass within hours. The time doubles with each further one, up to a day.
constexpr Duration kFruitlessAvoidance = 1h;
// A kubelet evicts pods at once, but reports the pressure only with its next status, which comes this often.
constexpr Duration kNodeStatusPeriod = 10s;

// Without a step gauge, training is taken to begin one start-up after the trainers did. That guess is not
// made for an eviction, because a trainer that fills its node's disk with data may never get as far as
// training.
Duration timeTrained(const ReconcileContext& context, const api::Attempt& attempt) {
  if (attempt.trainingTime && attempt.advanceTime) return *attempt.advanceTime - *attempt.trainingTime;
  if (context.hasReportedSteps(attempt) || !attempt.runningTime || attempt.cause == Cause::NodePressure)
    return 0s;
  return attempt.quietTime.value_or(*attempt.stopTime) - *attempt.runningTime -
         planner::startupOf(context.job, context.tuning.assumptions);
}

// An attempt has advanced the job if it reached a new step, or trained for long enough to have saved. One
// that its own first save brings down has trained for an interval and kept nothing, which a preemption cannot
// be.
bool hasAdvanced(const ReconcileContext& context, const api::Attempt& attempt) {
  if (attempt.endStep > context.status.setbacks.furthestStep) return true;
  const auto& checkpoint = context.spec.checkpoint;
  if (!checkpoint || context.status.resumeFailed) return false;
  const bool bystander = attempt.cause == Cause::SpotPreempted || attempt.cause == Cause::PodRemoved;
  return timeTrained(context, attempt) >
         (savedAtItsEnd(attempt) ? 0s : (bystander ? 1 : 2) * checkpoint->interval);
}

// An eviction by Kueue blames nobody, but each new admission may buy nodes.
bool wasEvicted(const api::Attempt& attempt) {
  return attempt.end == AttemptEnd::Displaced && attempt.workload;
}

void countSetback(ReconcileContext& context, const api::Attempt& attempt) {
  api::Setbacks& setbacks = context.status.setbacks;
  if (hasAdvanced(context, attempt)) {
    setbacks.fruitless = setbacks.strikes = 0;
  } else if (const auto consequence = consequenceOf(attempt)) {
    ++setbacks.fruitless;
    setbacks.strikes += consequence->strike ? 1 : 0;
  } else if (wasEvicted(attempt)) {
    ++setbacks.fruitless;
  }
  setbacks.furthestStep = std::max(setbacks.furthestStep, attempt.endStep);
}

Duration backoffOf(const ReconcileContext& context) {
  const int tries = context.status.setbacks.fruitless - kFruitlessBeforeBackoff + 1;
  return tries > 0 ? doubling(context.tuning.retryDelay, tries, kMaxAvoidance) : 0s;
}

std::string spentBy(const ReconcileContext& context) {
  return formatMoney(context.status.cost.meter.settled);
}

void useRetry(ReconcileContext& context, const api::Attempt& attempt) {
  ++context.status.failures;
  const int failures = context.status.retriesUsed();
  if (failures > context.spec.retries) {
    return context.finish(
        false, "RetriesUsed",
        fmt::format("Failed {} with spec.retries at {}, after spending {}: {}", counted(failures, "time"),
                    context.spec.retries, spentBy(context), attempt.message));
  }
  context.warn("TrainerFailed",
               fmt::format("Using retry {} of {}: {}", failures, context.spec.retries, attempt.message));
}

void growMemory(ReconcileContext& context, const api::Attempt& attempt) {
  api::JobStatus& status = context.status;
  const api::Placement& placement = attempt.placement;
  const double held = planner::findChip(placement.accelerator)->memoryGiB * placement.chips;
  status.outOfMemoryGiB = std::max(status.outOfMemoryGiB.value_or(0), held);
  const auto& request = context.spec.request(placement.family());
  const bool allowedMore = request && request->maxChips >= 2 * placement.chips;
  if (status.setbacks.memoryGrowths >= kMaxMemoryGrowths && !allowedMore) {
    return context.finish(
        false, "OutOfMemory",
        fmt::format(
            "Ran out of accelerator memory {}, last with {:.0f} GiB, after spending {}; lower the batch size "
            "for each chip, or raise spec.{}.maxChips",
            counted(status.setbacks.memoryGrowths + 1, "time"), held, spentBy(context),
            api::nameOf(placement.family())));
  }
  ++status.setbacks.memoryGrowths;
  // If no step was ever trained there is no checkpoint, so the next attempt may have any size.
  if (!status.progress.step && status.origin)
    status.origin->gpuChips = status.origin->tpuChips = std::nullopt;
  context.warn(
      "OutOfMemory",
      fmt::format(
          "Restarting with more accelerator memory and using no retry, because {:.0f} GiB was too little",
          *status.outOfMemoryGiB));
}

// Progress in another cluster or with another image resets the job's strikes, but mends nothing here. Few
// attempts are kept, so each further failure then counts as three.
int triesAwaitingFix(const ReconcileContext& context, const api::Placement& placement) {
  const auto& images = context.spec.needsOn(placement.accelerator).images;
  int inARow = 0;
  bool ranElsewhere = false;
  for (const api::Attempt& each : context.status.attempts) {
    if (each.placement.cluster != placement.cluster ||
        context.spec.needsOn(each.placement.accelerator).images != images) {
      ranElsewhere = ranElsewhere || inARow > 0;
      continue;
    }
    const auto consequence = consequenceOf(each);
    inARow = consequence && consequence->remedy == Remedy::AwaitFix && !each.outdated ? inARow + 1 : 0;
  }
  return std::max(context.status.setbacks.strikes, ranElsewhere ? 3 * inARow - 2 : 0);
}

// Every pool opens again at the same moment, so the job then tries the cheapest.
void awaitFix(ReconcileContext& context, const api::Attempt& attempt, Cause cause) {
  const Duration first =
      cause == Cause::PodRefused ? context.tuning.stockoutBackoff : context.tuning.maxBackoff;
  const Duration pause = std::max(
      backoffOf(context), doubling(first, triesAwaitingFix(context, attempt.placement), kMaxAvoidance));
  const std::string message =
      fmt::format("{}; the next try is at {}", attempt.message, formatTime(context.now + pause));
  const auto& images = context.spec.needsOn(attempt.placement.accelerator).images;
  context.refuseWhere(
      attempt.placement.cluster,
      [&](const planner::Pool& pool) {
        return context.spec.request(pool.family()) && context.spec.needsOn(pool.accelerator).images == images;
      },
      {.message = message, .strikes = context.status.setbacks.strikes, .reason = api::nameOf(cause)}, pause);
}

// Two gangs that took each other's quota must not come back together, so each waits a time that depends on
// its UID.
Duration staggeredPause(const ReconcileContext& context) {
  const double stagger = 1 + std::stoi(stableHash(context.job.meta.uid).substr(0, 4), nullptr, 16) / 65536.0;
  return fromSeconds(stagger * inSeconds(doubling(context.tuning.stockoutBackoff,
                                                  context.status.setbacks.fruitless, kMaxAvoidance / 2)));
}

// This looks at the attempts in one pool, whatever the job did elsewhere between them.
void leaveFruitlessPool(ReconcileContext& context, const std::string& pool) {
  if (!context.spec.checkpoint) return;
  const Duration firstSave =
      planner::startupOf(context.job, context.tuning.assumptions) + context.spec.checkpoint->interval;
  int inARow = 0;
  for (const api::Attempt& each : context.status.attempts) {
    if (each.placement.pool != pool) continue;
    const auto consequence = consequenceOf(each);
    const bool lost =
        each.end == AttemptEnd::Preempted && each.endTime && consequence->remedy == Remedy::LeavePool;
    inARow = lost && *each.endTime - each.startTime < firstSave ? inARow + 1 : 0;
  }
  if (inARow < kFruitlessBeforeBackoff) return;
  // With nowhere else to go, a long wait would only keep the job from finding out that the pool has calmed.
  const bool elsewhere = std::ranges::any_of(context.rank().candidates, [&](const planner::Candidate& each) {
    return each.placement.pool != pool && isAttainable(each.rejectReason);
  });
  context.avoid(pool,
                elsewhere ? doubling(kFruitlessAvoidance, inARow - kFruitlessBeforeBackoff + 1, kMaxAvoidance)
                          : context.tuning.maxBackoff,
                "its nodes keep being preempted before a checkpoint is written");
}

void reportLoss(ReconcileContext& context, const api::Attempt& attempt) {
  if (attempt.end == AttemptEnd::NotStarted) {
    context.warn("NotStarted",
                 fmt::format("Giving up attempt {} and using no retry: {}", attempt.number, attempt.message));
  } else if (attempt.end == AttemptEnd::Preempted) {
    ++context.status.preemptions;
    context.warn("Preempted", fmt::format("{} and using no retry: {}",
                                          context.spec.checkpoint ? "Resuming from the checkpoint"
                                                                  : "Starting again from zero",
                                          attempt.message));
  }
}

// Until the node shows its pressure, the job would go straight back to it, be turned away and take a strike.
bool awaitsNodeStatus(ReconcileContext& context, const api::Attempt& last) {
  if (last.cause != Cause::NodePressure || context.reached(*last.endTime + kNodeStatusPeriod)) return false;
  context.setCondition(api::condition::kPlaced, false, "BackingOff",
                       fmt::format("the job waits {} for its last node to report its pressure",
                                   formatDuration(kNodeStatusPeriod)));
  return true;
}

}  // namespace

void applyRemedy(ReconcileContext& context, const api::Attempt& attempt) {
  const auto consequence = consequenceOf(attempt);
  // The edit may be the fix for this very failure.
  if (attempt.outdated && consequence && consequence->fault == api::Fault::Job)
    return context.warn("TrainerFailed", "Restarting with the edit, and using no retry: " + attempt.message);
  countSetback(context, attempt);
  if (!consequence) return;
  reportLoss(context, attempt);
  if (context.status.setbacks.strikes >= kMaxStrikes) {
    return context.finish(
        false, "NoProgress",
        fmt::format("Gave up after {} in a row made no progress, having spent {}; in the last one, {}",
                    counted(context.status.setbacks.fruitless, "attempt"), spentBy(context),
                    attempt.message));
  }
  switch (consequence->remedy) {
    case Remedy::UseRetry:
      return useRetry(context, attempt);
    case Remedy::GrowMemory:
      return growMemory(context, attempt);
    case Remedy::AwaitFix:
      return awaitFix(context, attempt, *causeOf(attempt));
    case Remedy::AwaitQuota:
      return awaitQuota(context, attempt.placement, staggeredPause(context), attempt.message);
    case Remedy::LeavePool:
      return leaveFruitlessPool(context, attempt.placement.pool);
    case Remedy::Restart:
      return;
  }
}

bool isBackingOff(ReconcileContext& context) {
  const api::JobStatus& status = context.status;
  if (status.attempts.empty() || status.attempts.back().outdated) return false;
  const auto consequence = consequenceOf(status.attempts.back());
  if (!consequence && !wasEvicted(status.attempts.back())) return false;
  const Remedy remedy = consequence ? consequence->remedy : Remedy::Restart;
  // A job that awaits a fix or quota spends its back-off avoiding its pools.
  if (remedy == Remedy::AwaitFix || remedy == Remedy::AwaitQuota) return false;
  const bool retries = remedy == Remedy::UseRetry;
  const Duration pause = std::max(
      backoffOf(context),
      retries ? doubling(context.tuning.retryDelay, status.retriesUsed(), context.tuning.maxBackoff) : 0s);
  const Time retry = *status.attempts.back().endTime + pause;
  if (pause == 0s || context.reached(retry)) return awaitsNodeStatus(context, status.attempts.back());
  context.setCondition(
      api::condition::kPlaced, false, retries ? "WaitingToRetry" : "BackingOff",
      retries ? "the trainer failed, and is restarted at " + formatTime(retry)
              : fmt::format(
                    "{} in a row made no progress, so the job waits at no cost until {}. In the last one, {}",
                    counted(status.setbacks.fruitless, "attempt"), formatTime(retry),
                    status.attempts.back().message));
  return true;
}

void awaitQuota(ReconcileContext& context, const api::Placement& placement, Duration pause,
                const std::string& message) {
  context.refuseWhere(
      placement.cluster, [&](const planner::Pool& pool) { return pool.family() == placement.family(); },
      {.message = message}, pause);
}

}  // namespace trimtab::core
