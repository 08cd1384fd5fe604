#include "core/lifecycle/attempt.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/lifecycle/accounts.h"
#include "core/lifecycle/attempt_start.h"
#include "core/lifecycle/bounded_loss.h"
#include "core/lifecycle/budget.h"
#include "core/lifecycle/node_choice.h"
#include "core/lifecycle/profile.h"
#include "core/lifecycle/workloads.h"
#include "core/scheduler/shared_budgets.h"
#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using namespace api::condition;

// A container that is killed when its grace period ends exits with this code.
constexpr int kKilled = 137;

// Once a trainer has started it may write a checkpoint, so later attempts must keep to its kind of chip and
// its size.
void settleOrigin(api::JobStatus& status, const api::Placement& placement) {
  if (placement.family() == api::Family::Cpu) return;
  if (!status.origin) status.origin = api::Origin{placement.accelerator};
  auto& chips = placement.family() == api::Family::Gpu ? status.origin->gpuChips : status.origin->tpuChips;
  if (!chips) chips = placement.chips;
}

// Kueue evicts by suspending the Job, so to its pods an eviction looks like a plain deletion.
bool mayBeEviction(api::AttemptEnd end, std::optional<api::Cause> cause) {
  return end == AttemptEnd::Preempted && cause == api::Cause::PodRemoved;
}

void reportEviction(ReconcileContext& context, const Outcome& eviction) {
  if (eviction.end == AttemptEnd::Displaced)
    context.tell("Displaced", "Stopping and using no retry, because " + eviction.message);
}

// What the pods showed as they ended can overturn the first verdict.
void settleVerdict(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (auto eviction =
          mayBeEviction(*attempt.end, attempt.cause) ? evictionOf(context, attempt) : std::nullopt) {
    reportEviction(context, *eviction);
    record(attempt, std::move(*eviction));
  }
  if (auto revised = reviseVerdict(attempt, pods)) record(attempt, std::move(*revised));
  const auto steps = context.spec.work.steps;
  // A log whose format was guessed may count something else, such as batches.
  const bool guessed =
      context.status.progress.signal == api::StepSignal::Log && context.spec.progress.logPattern.empty();
  if (attempt.end != AttemptEnd::Finished && steps && !guessed && attempt.endStep >= steps &&
      allTrainersSucceeded(attempt, pods))
    record(attempt, {AttemptEnd::Finished, std::nullopt, "the step reached work.steps"});
  if (attempt.end == AttemptEnd::Finished && attempt.outdated && attempt.extended)
    record(attempt, {AttemptEnd::Edited, std::nullopt, "it finished its steps, and an edit has added more"});
}

void checkSave(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (!context.spec.checkpoint || !wasPlanned(attempt) || !attempt.runningTime) return;
  const auto killed = std::ranges::find(pods, kKilled, &PodView::exitCode);
  const auto lost = std::ranges::find_if(
      pods, [](const PodView& pod) { return !pod.disruption.empty() && pod.exitCode != 0; });
  attempt.saveCutShort = killed != pods.end() || lost != pods.end();
  if (lost != pods.end()) {
    return context.warn(
        "SaveCutShort",
        fmt::format(
            "Going back to the last checkpoint, because pod {} was taken off its node before it had saved",
            lost->name));
  }
  if (killed == pods.end()) return;
  context.warn("SaveCutShort",
               fmt::format("Going back to the last checkpoint, because the trainer did not save within {}; "
                           "handle SIGTERM, or raise spec.checkpoint.saveTime",
                           formatDuration(gracePeriod(context.spec, attempt))));
}

std::string finishedMessage(const api::TrainingJob& job, const api::JobStatus& status) {
  std::string finished = "Finished for " + formatMoney(status.cost.meter.settled);
  if (const auto step = status.progress.step; step && step < job.steps()) {
    return fmt::format("{}, though the last step seen was {} of {}; check the trainer's own number of steps",
                       finished, *step, *job.steps());
  }
  if (!status.cost.baseline) return finished;
  return fmt::format("{}, against {} as first asked on on-demand", finished,
                     formatMoney(*status.cost.baseline));
}

void countEnd(ReconcileContext& context, const api::Attempt& attempt) {
  if (attempt.end == AttemptEnd::Finished)
    return context.finish(true, "Finished", finishedMessage(context.job, context.status));
  if (attempt.end == AttemptEnd::Moved) ++context.status.migrations;
  if (attempt.end == AttemptEnd::Suspended)
    context.tell("Suspended", fmt::format("Suspended after spending {}; its chips are released",
                                          formatMoney(context.status.cost.meter.settled)));
  applyRemedy(context, attempt);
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
  return nodeLives && !context.reached(*attempt.stopTime + gracePeriod(context.spec, attempt));
}

void block(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods,
           const PodView& alive) {
  std::string message = fmt::format(
      "pod {} has not been confirmed ended, so nothing else may write the checkpoint", alive.name);
  if (!alive.node.empty())
    message +=
        fmt::format(". If the VM of node {0} is gone for good, run: kubectl delete node {0}", alive.node);
  message = aboutCluster(alive.cluster, message);
  if (context.setCondition(kBlocked, true, "PodNotEnded", message))
    context.warn(
        "Blocked",
        fmt::format(
            "Waiting for pod {} to be confirmed ended; the Blocked condition says how to override that",
            alive.name));
  // There is no telling how long this lasts, so nothing else is held meanwhile. A pod that shows no node may
  // be on any of them, because the watch may be behind.
  context.status.reservation.reset();
  context.status.capacityRequest.reset();
  std::erase_if(attempt.nodeNames, [&](const std::string& node) {
    return std::ranges::none_of(
        pods, [&](const PodView& pod) { return !pod.ended && (pod.node == node || pod.node.empty()); });
  });
}

void close(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  api::removeCondition(context.status.conditions, kBlocked);
  closeAccounts(context, attempt, endTimeOf(pods, context.now));
  attempt.podHash.clear();
  attempt.clusterUid = {};
  attempt.graceSeconds.reset();
  attempt.requests.reset();
  countEnd(context, attempt);
  saveProfileHistory(context);
  context.rankAgain();
}

void closeWhenEnded(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  // A status that could be read only in part may lack this.
  attempt.stopTime = attempt.stopTime.value_or(context.now);
  // Pods of a gang that was never complete are still gated, and will never run.
  const auto alive = std::ranges::find(pods, false, &PodView::ended);
  if (attempt.gangComplete && alive != pods.end()) {
    if (!context.reached(*attempt.stopTime + gracePeriod(context.spec, attempt) + kStopTimeout))
      return api::removeCondition(context.status.conditions, kBlocked);
    return block(context, attempt, pods, *alive);
  }
  if (mayStillWrite(context, attempt, pods)) return;
  settleVerdict(context, attempt, pods);
  checkSave(context, attempt, pods);
  close(context, attempt, pods);
}

// A trainer that has no checkpoint runs to its end, and the pool waits for it.
bool mustLeaveDeletedPool(const ReconcileContext& context, const api::Attempt& attempt) {
  return (context.spec.checkpoint || !attempt.runningTime) &&
         std::ranges::any_of(attempt.placement.pools(), [&](const std::string& name) {
           const PoolSnapshot* pool = context.snapshot.pool(name);
           return pool != nullptr && pool->pool().deleting;
         });
}

}  // namespace

bool wasRestored(const ReconcileContext& context, const api::Attempt& attempt) {
  return attempt.startTime + api::kClockSkew < context.job.meta.created;
}

void superviseAttempt(ReconcileContext& context) {
  api::Attempt* attempt = context.status.live();
  if (attempt == nullptr) return;
  const auto pods = context.podsOf(*attempt);
  if (std::ranges::any_of(pods, &PodView::started)) settleOrigin(context.status, attempt->placement);

  followScheduler(*attempt, pods);
  attempt->limited = attempt->limited || context.spec.goal.budget;

  if (!inState<state::Stopping>(context.status)) {
    // Its cluster may have been out of reach.
    api::removeCondition(context.status.conditions, kBlocked);
    auto outcome = judgeAttempt(*attempt, pods);
    auto eviction = evictionOf(context, *attempt);
    // The pods of the job that was backed up belong to another object, so this attempt has none.
    if (wasRestored(context, *attempt)) {
      context.stopAttempt(
          {AttemptEnd::Preempted, api::Cause::PodRemoved, "the job was restored from a backup"});
      attempt->nodeNames.clear();
    } else if (eviction && (!outcome || mayBeEviction(outcome->end, outcome->cause))) {
      reportEviction(context, *eviction);
      context.stopAttempt(std::move(*eviction));
    } else if (outcome) {
      if (outcome->end == AttemptEnd::NotStarted)
        context.avoid(attempt->placement.pool, context.tuning.stockoutBackoff, outcome->message);
      context.stopAttempt(std::move(*outcome));
    } else if (const char* why = context.suspension()) {
      context.stopAttempt(AttemptEnd::Suspended, why);
    } else if (std::string stop = budgetStop(context.job, context.seen.budgets); !stop.empty()) {
      context.stopAttempt(AttemptEnd::Suspended, std::move(stop));
      context.status.reservation.reset();
    } else if (mustStopForBudget(context)) {
      context.stopAttempt(AttemptEnd::Suspended, "it would otherwise pass spec.goal.budgetUSD");
      context.status.reservation.reset();
    } else if (context.stall) {
      context.stopAttempt({AttemptEnd::Stalled, api::Cause::Stalled, *context.stall});
    } else if (mustLeaveDeletedPool(context, *attempt)) {
      context.stopAttempt(AttemptEnd::Paused, "its AcceleratorPool is being deleted");
      context.tell("Pausing", fmt::format("Saving and releasing {}, as its AcceleratorPool is being deleted",
                                          describe(attempt->placement)));
    } else if (attempt->outdated && inState<state::Starting>(context.status)) {
      context.stopAttempt(AttemptEnd::Edited, "the spec was edited");
      context.tell("Restarting", "Restarting, because the edit changes the pods");
    } else if (inState<state::Starting>(context.status)) {
      superviseStart(context, *attempt, pods);
    }
  }
  if (inState<state::Stopping>(context.status)) closeWhenEnded(context, *attempt, pods);
}

void closeUnseenAttempt(ReconcileContext& context, Outcome outcome) {
  api::Attempt& attempt = *context.status.live();
  // A stop that was asked for may never have arrived, so no save is counted on.
  if (!endedByItself(attempt)) context.stopAttempt(std::move(outcome));
  // Its trainers may have saved, and the next attempt must be able to load that.
  if (attempt.gangComplete) settleOrigin(context.status, attempt.placement);
  close(context, attempt, {});
}

}  // namespace trimtab::core
