#include "core/lifecycle/attempt.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/lifecycle/accounts.h"
#include "core/lifecycle/attempt_start.h"
#include "core/lifecycle/budget.h"
#include "core/lifecycle/outcome.h"
#include "core/lifecycle/profile.h"
#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using namespace api::condition;

// A job says that it is blocked if its pods have not ended this long after their grace period.
constexpr Duration kStopTimeout = 1min;

// A job leaves a pool alone once this many attempts in a row were preempted there before their first
// checkpoint.
constexpr int kFruitlessAttempts = 3;
// Waves of preemptions tend to pass within hours. The time doubles with each further one, up to a day.
constexpr Duration kFruitlessAvoidance = 1h;

// Once a trainer has started it may write a checkpoint, so later attempts must keep to its kind of chip and
// its size.
void settleOrigin(api::JobStatus& status, const api::Placement& placement) {
  if (!status.origin) status.origin = api::Origin{placement.accelerator};
  auto& chips = placement.family() == api::Family::Gpu ? status.origin->gpuChips : status.origin->tpuChips;
  if (!chips) chips = placement.chips;
}

// What the pods showed as they ended can overturn the first verdict.
void reviseVerdict(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // A trainer's exit, and the other ranks' failure, show before its pod says that it was taken away.
  if (const auto disruption = findDisruption(pods);
      disruption &&
      (endedByItself(attempt) || attempt.end == AttemptEnd::Stalled || attempt.end == AttemptEnd::Paused)) {
    attempt.failure.reset();
    attempt.end = disruption->end;
    attempt.message = disruption->message;
  }
  const auto steps = context.spec.work.steps;
  if (attempt.end != AttemptEnd::Finished && steps && attempt.endStep >= steps &&
      allTrainersSucceeded(attempt, pods)) {
    attempt.end = AttemptEnd::Finished;
    attempt.failure.reset();
    attempt.message = "the step reached work.steps";
  }
}

void finish(ReconcileContext& context, bool succeeded, const std::string& reason,
            const std::string& message) {
  context.status.phase = succeeded ? api::Phase::Succeeded : api::Phase::Failed;
  context.status.reservation.reset();
  context.setCondition(succeeded ? kSucceeded : kFailed, true, reason, message);
  context.decision.events.push_back({!succeeded, api::nameOf(context.status.phase), message});
}

void leaveFruitlessPool(ReconcileContext& context, const std::string& pool) {
  if (!context.spec.checkpoint) return;
  const Duration firstSave =
      planner::startupOf(context.job, context.tuning.assumptions) + context.spec.checkpoint->interval;
  int inARow = 0;
  for (const api::Attempt& each : context.status.attempts) {
    if (each.placement.pool != pool) continue;
    inARow = each.end == AttemptEnd::Preempted && *each.endTime - each.startTime < firstSave ? inARow + 1 : 0;
  }
  if (inARow < kFruitlessAttempts) return;
  // With nowhere else to go, a long wait would only keep the job from finding out that the pool has calmed.
  const bool elsewhere = std::ranges::any_of(context.rank().candidates, [&](const planner::Candidate& each) {
    return each.placement.pool != pool && isAttainable(each.rejectReason);
  });
  context.avoid(pool,
                elsewhere ? doubling(kFruitlessAvoidance, inARow - kFruitlessAttempts + 1, 24h)
                          : context.tuning.maxBackoff,
                "its nodes keep being preempted before a checkpoint is written");
}

void learnFromOutOfMemory(api::JobStatus& status, const api::Placement& placement) {
  const double held = planner::findChip(placement.accelerator)->memoryGiB * placement.chips;
  status.outOfMemoryGiB = std::max(status.outOfMemoryGiB.value_or(0), held);
  // If no step was ever trained there is no checkpoint, so the next attempt may have any size.
  if (!status.progress.step && status.origin)
    status.origin->gpuChips = status.origin->tpuChips = std::nullopt;
}

void countEnd(ReconcileContext& context, const api::Attempt& attempt) {
  api::JobStatus& status = context.status;
  const std::string spent = formatMoney(status.cost.meter.settled);
  const std::string which = fmt::format("Attempt {} ({})", attempt.number, formatMoney(attempt.cost));
  switch (*attempt.end) {
    case AttemptEnd::Finished: {
      const auto& baseline = status.cost.baseline;
      return finish(context, true, "Finished",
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
      leaveFruitlessPool(context, attempt.placement.pool);
      return context.warn(
          "Preempted",
          fmt::format("{} was preempted: {}. The job {}, and no retry is used", which, attempt.message,
                      context.spec.checkpoint ? "resumes from its checkpoint" : "starts again from zero"));
    case AttemptEnd::Paused:
      return;
    case AttemptEnd::OutOfMemory:
      if (!usesRetry(attempt)) {
        learnFromOutOfMemory(status, attempt.placement);
        return context.warn(
            "OutOfMemory",
            fmt::format("{} ran out of memory with {:.0f} GiB. The next needs more, and no retry is used",
                        which, *status.outOfMemoryGiB));
      }
      [[fallthrough]];
    case AttemptEnd::Stalled:
    case AttemptEnd::Failed:
      if (++status.failures > context.spec.retries) {
        return finish(
            context, false, "RetriesUsed",
            fmt::format("Failed {} with spec.retries at {}, after spending {}: {}",
                        counted(status.failures, "time"), context.spec.retries, spent, attempt.message));
      }
      return context.warn("TrainerFailed",
                          fmt::format("{} failed, using retry {} of {}: {}", which, status.failures,
                                      context.spec.retries, attempt.message));
    case AttemptEnd::Suspended:
      return context.tell("Suspended",
                          fmt::format("Suspended after spending {}; its chips are released", spent));
    case AttemptEnd::NotStarted:
      return context.warn("NotStarted",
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
bool mayStillWrite(ReconcileContext& context, const api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (!attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes) return false;
  const bool nodeLives = std::ranges::any_of(attempt.nodeNames, [&](const std::string& name) {
    return context.snapshot.node(attempt.placement, name) != nullptr &&
           std::ranges::count(pods, name, &PodView::node) == 0;
  });
  return nodeLives && !context.reached(*attempt.stopTime + gracePeriod(context.spec));
}

void block(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods,
           const PodView& alive) {
  std::string message = fmt::format(
      "pod {} has not been confirmed ended, so nothing else may write the checkpoint", alive.name);
  if (!alive.node.empty())
    message +=
        fmt::format(". If the VM of node {0} is gone for good, run: kubectl delete node {0}", alive.node);
  if (context.setCondition(kBlocked, true, "PodNotEnded", message)) context.warn("Blocked", message);
  // There is no telling how long this lasts, so nothing else is held meanwhile. A pod that shows no node may
  // be on any of them, because the watch may be behind.
  context.status.reservation.reset();
  std::erase_if(attempt.nodeNames, [&](const std::string& node) {
    return std::ranges::none_of(
        pods, [&](const PodView& pod) { return !pod.ended && (pod.node == node || pod.node.empty()); });
  });
}

void closeWhenEnded(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // Pods of a gang that was never complete are still gated, and will never run.
  const auto alive = std::ranges::find(pods, false, &PodView::ended);
  if (attempt.gangComplete && alive != pods.end()) {
    if (!context.reached(*attempt.stopTime + gracePeriod(context.spec) + kStopTimeout)) return;
    return block(context, attempt, pods, *alive);
  }
  if (mayStillWrite(context, attempt, pods)) return;
  api::removeCondition(context.status.conditions, kBlocked);
  reviseVerdict(context, attempt, pods);
  closeAccounts(context, attempt, endTimeOf(pods, context.now));
  countEnd(context, attempt);
  saveProfileHistory(context);
  context.rankAgain();
}

}  // namespace

// Running out of accelerator memory uses no retry if the next attempt can be given more. For that, the
// catalog must know how much memory the chip has.
bool usesRetry(const api::Attempt& attempt) {
  if (attempt.end != AttemptEnd::OutOfMemory)
    return attempt.end == AttemptEnd::Failed || attempt.end == AttemptEnd::Stalled;
  return planner::findChip(attempt.placement.accelerator) == nullptr ||
         (attempt.failure && attempt.failure->reason == kHostOutOfMemory);
}

void superviseAttempt(ReconcileContext& context) {
  api::Attempt* attempt = context.status.live();
  if (attempt == nullptr) return;
  const auto pods = context.podsOf(*attempt);
  if (std::ranges::any_of(pods, &PodView::started)) settleOrigin(context.status, attempt->placement);

  attempt->limited = attempt->limited || context.spec.goal.budget;

  if (!inState<state::Stopping>(context.status)) {
    if (auto outcome = judgeAttempt(*attempt, pods)) {
      if (outcome->end == AttemptEnd::NotStarted)
        context.avoid(attempt->placement.pool, context.tuning.stockoutBackoff, outcome->message);
      context.stopAttempt(outcome->end, std::move(outcome->message));
      attempt->failure = std::move(outcome->failure);
    } else if (const char* why = context.suspension()) {
      context.stopAttempt(AttemptEnd::Suspended, why);
    } else if (mustStopForBudget(context)) {
      context.stopAttempt(AttemptEnd::Suspended, "it would otherwise pass spec.goal.budgetUSD");
      context.status.reservation.reset();
    } else if (context.stall) {
      context.stopAttempt(AttemptEnd::Stalled, *context.stall);
    } else if (inState<state::Starting>(context.status)) {
      superviseStart(context, *attempt, pods);
    }
  }
  if (inState<state::Stopping>(context.status)) closeWhenEnded(context, *attempt, pods);
}

}  // namespace trimtab::core
