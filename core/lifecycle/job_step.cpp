#include "core/lifecycle/job_step.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/lifecycle/accounts.h"
#include "core/lifecycle/actions.h"
#include "core/lifecycle/alternatives.h"
#include "core/lifecycle/attempt.h"
#include "core/lifecycle/checkpoint_watch.h"
#include "core/lifecycle/deadline_watch.h"
#include "core/lifecycle/edits.h"
#include "core/lifecycle/members.h"
#include "core/lifecycle/placing.h"
#include "core/lifecycle/profile.h"
#include "core/lifecycle/spend_split.h"
#include "core/scheduler/policies.h"
#include "core/scheduler/screen.h"

namespace trimtab::core {
namespace {

void showPlacement(api::JobStatus& status) {
  if (const api::Attempt* live = status.live()) {
    status.placement = live->placement;
  } else if (status.reservation) {
    status.placement = status.reservation->placement;
  } else if (!status.finished()) {
    status.placement.reset();
  }
}

// Returns the status without its conditions, and without the figures that drift as the job runs.
api::JobStatus essentials(api::JobStatus status) {
  status.progress = {};
  status.utilization = {};
  status.deadlineProbability.reset();
  if (status.queue) status.queue.emplace();
  if (status.queued) status.queued->backfillUntil.reset();
  status.cost = {.meter = {.rate = status.cost.meter.rate}};
  status.conditions.clear();
  status.alternatives.clear();
  for (api::Attempt& attempt : status.attempts) {
    attempt.cost = {};
    attempt.endStep = attempt.firstStep = std::nullopt;
    attempt.readingTime = attempt.advanceTime = attempt.quietTime = std::nullopt;
  }
  for (api::Measurement& measurement : status.measurements)
    measurement = {measurement.accelerator, measurement.chips};
  return status;
}

// Such a change must be stored at once.
bool differInEssentials(const api::JobStatus& next, const api::JobStatus& before) {
  if (!sameButForMessages(next.conditions, before.conditions)) return true;
  return essentials(next) != essentials(before);
}

void flagSharedCheckpoint(ReconcileContext& context) {
  using api::condition::kCheckpointShared;
  const std::string& other = context.seen.sharesCheckpointWith;
  if (other.empty() || context.status.finished())
    return api::removeCondition(context.status.conditions, kCheckpointShared);
  const std::string message = other +
                              " has the same spec.checkpoint.path, so each may overwrite or resume from the "
                              "other's work; delete one, and give it a path of its own";
  if (context.setCondition(kCheckpointShared, true, "SamePath", message))
    context.warn(
        kCheckpointShared,
        fmt::format("Give this job a spec.checkpoint.path of its own, because {} uses the same one", other));
}

void advance(ReconcileContext& context) {
  if (awaitsFirstContact(context)) return settleAccounts(context);
  inheritProfileHistory(context);
  // A trainer that cannot be seen must not pass for one that is silent.
  const api::Attempt* before = context.status.live();
  if (context.job.errors.empty() && (before == nullptr || !isCutOff(context, *before))) absorbSample(context);
  advanceProgress(context);
  if (!isBlockedByCluster(context)) {
    superviseAttempt(context);
    if (!inState<state::Finished>(context.status)) placeJob(context);
  }
  settleAccounts(context);
  watchDeadline(context);
  watchCheckpointInterval(context);
  flagSharedCheckpoint(context);
  flagUnavailableClusters(context);
  recordAlternatives(context);
  if (const api::Attempt* live = context.status.live(); live == nullptr || !live->outdated)
    api::removeCondition(context.status.conditions, api::condition::kUpToDate);
}

}  // namespace

JobDecision step(const api::TrainingJob& job, const JobObservation& observation, Snapshot& snapshot,
                 const Tuning& tuning, Time now) {
  ReconcileContext context(job, observation, snapshot, tuning, now);
  // What could be read is enough to end, suspend and meter an attempt, though not to start another.
  if (!job.errors.empty()) {
    const std::string message = job.errors.front().path + ": " + job.errors.front().message;
    if (context.setCondition(api::condition::kAdmitted, false, "InvalidSpec", message))
      context.warn("InvalidSpec", "Starting no attempt until the spec is mended: " + message);
  }
  absorbEdit(context);
  if (!inState<state::Finished>(context.status)) advance(context);
  if (!context.status.queued) context.status.queue.reset();
  splitSpend(context, job.status);
  context.status.phase = phaseOf(context.status);
  showPlacement(context.status);
  deriveActions(context);
  if (holdsNothing(context.status)) context.decision.wants = wantsOf(context.scheduling);
  context.decision.urgent = !context.decision.tentative && differInEssentials(context.status, job.status);
  context.decision.record = std::move(context.status);
  return std::move(context.decision);
}

bool needsStep(const api::TrainingJob& job, const JobObservation& observation, Snapshot& snapshot,
               const Tuning& tuning, Time now) {
  if (!inState<state::Running>(job.status) || !job.errors.empty()) return true;
  const api::Attempt& live = *job.status.live();
  const auto isLeaving = [&](const std::string& name) {
    return snapshot.pool(name) == nullptr || snapshot.pool(name)->pool().deleting;
  };
  if (std::ranges::any_of(live.placement.pools(), isLeaving) ||
      currentRateOf(live.placement, snapshot) != live.placement.hourly)
    return true;
  SchedulingContext context(job, observation, snapshot, tuning, now);
  context.profiled = live.profiled;
  return !context.rank().staying || wouldChangeCourse(context);
}

}  // namespace trimtab::core
