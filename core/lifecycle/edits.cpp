#include "core/lifecycle/edits.h"

#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/revision.h"
#include "core/planner/fit.h"
#include "core/planner/pod_fit.h"
#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

using namespace api::condition;

// What an edit has changed.
struct Edit {
  bool trainer = false;
  bool placement = false;
  bool step = false;
  bool steps = false;
  bool moreSteps = false;
  bool mayFix = false;  // What made earlier attempts fail may no longer hold.
};

Edit compare(const api::Revision& before, const api::Revision& after, const api::Progress& progress) {
  Edit edit{.trainer = before.trainer != after.trainer,
            .placement = before.placement != after.placement,
            .step = before.step != after.step,
            .steps = before.steps != after.steps};
  const auto planned = std::max(before.steps, progress.totalSteps ? progress.totalSteps : progress.step);
  // If the job's length was never known, a number of steps may only describe the run that it has had.
  edit.moreSteps = after.steps > planned && (planned || edit.trainer);
  edit.mayFix = edit.trainer || edit.placement || edit.step || before.limits != after.limits ||
                after.retries > before.retries;
  return edit;
}

void forgetSetbacks(api::JobStatus& status) {
  status.setbacks = {.furthestStep = status.setbacks.furthestStep};
  status.avoid.clear();
  status.refusedNodes.clear();
  status.revision->failures = status.failures;
  if (status.live() == nullptr && !status.attempts.empty()) status.attempts.back().outdated = true;
}

void forgetMeasurements(api::JobStatus& status, const Edit& edit) {
  if (edit.step) status.measurements.clear();
  for (api::Measurement& each : status.measurements) each.outdated = true;
  status.outOfMemoryGiB.reset();
  if (api::Attempt* live = status.live(); live != nullptr && edit.step) live->profiled = false;
  if (!edit.trainer) return;
  status.progress.signal.reset();
  status.resumeFailed = false;
  api::removeCondition(status.conditions, kResumeFailed);
}

void rescaleProgress(api::Progress& progress, std::optional<std::int64_t> steps) {
  if (steps && progress.totalSteps)
    progress.done *= static_cast<double>(*progress.totalSteps) / static_cast<double>(*steps);
  progress.totalSteps = steps;
}

void markLiveAttempt(ReconcileContext& context, api::Attempt& attempt, const Edit& edit) {
  const PoolSnapshot* pool = context.snapshot.pool(attempt.placement.pool);
  // A placement that only a pool's own edit, or a new minChips or maxChips, rules out is left to rightsizing.
  const bool misplaced = (edit.placement || attempt.outdated) && pool != nullptr &&
                         !planner::stillAllows(context.job, pool->pool(), attempt.placement);
  attempt.outdated = misplaced || attempt.podHash != podHashOf(context.spec, attempt.placement);
  attempt.extended = attempt.extended || edit.moreSteps;
}

void reopen(ReconcileContext& context, const std::string& why) {
  api::JobStatus& status = context.status;
  status.phase = api::Phase::Pending;
  status.giveUpTime.reset();
  status.cost.projected.reset();
  for (const char* type : {kSucceeded, kFailed}) api::removeCondition(status.conditions, type);
  // A job that it depends on may be making its data again.
  for (const Dependency& each : context.seen.dependencies) {
    if (each.state != Dependency::State::Missing) std::erase(status.succeededBefore, each.name);
  }
  if (!context.spec.checkpoint) {
    status.progress.step.reset();
    status.progress.done = 0;
  }
  context.tell("Reopened",
               fmt::format("Running again {}, because {}",
                           context.spec.checkpoint ? "from the checkpoint" : "from the start", why));
}

void applyEdit(ReconcileContext& context, const Edit& edit) {
  api::JobStatus& status = context.status;
  const bool endedEarly = status.progress.step && status.progress.step < context.spec.work.steps;
  if (status.phase == api::Phase::Succeeded && !edit.moreSteps && !(endedEarly && edit.trainer)) {
    if (edit.trainer || edit.placement)
      context.tell("NotReopened",
                   "Not running again, because the job has succeeded; raise spec.work.steps to extend it");
    return;
  }
  if (status.phase == api::Phase::Failed && !edit.mayFix && !edit.moreSteps) return;

  if (edit.mayFix || status.finished()) forgetSetbacks(status);
  if (edit.trainer || edit.step) forgetMeasurements(status, edit);
  if (edit.trainer || edit.steps) rescaleProgress(status.progress, context.spec.work.steps);
  // Its dry run, or its choice of pool, was for the old spec.
  if (edit.trainer || edit.placement ||
      (status.reservation && status.reservation->purpose == api::MovePurpose::Edit))
    status.reservation.reset();
  // It keeps its place in the cloud's queue if the new pod passes too.
  if (edit.trainer && status.capacityRequest) {
    status.capacityRequest->checked = false;
    status.capacityRequest->since = context.now;
  }
  // A job that has never trained has no checkpoint to tie it to its first accelerator.
  if (edit.mayFix && status.live() == nullptr && !status.progress.step && status.cost.split.useful == Money{})
    status.origin.reset();

  if (api::Attempt* live = status.live()) markLiveAttempt(context, *live, edit);
  if (status.finished())
    reopen(context, edit.moreSteps ? "spec.work.steps was raised" : "the spec was edited");
}

}  // namespace

void absorbEdit(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  const bool edited =
      std::exchange(status.observedGeneration, context.job.meta.generation) != context.job.meta.generation;
  if ((status.revision && !edited) || !context.job.errors.empty()) return;

  const auto before = std::exchange(status.revision, revisionOf(context.spec));
  // The first release allowed no edit that changes a pod, so an attempt that it started matches the spec.
  if (api::Attempt* live = status.live(); live != nullptr && live->podHash.empty())
    stampAttempt(context.job, *live);
  if (!before) {
    status.progress.totalSteps = context.spec.work.steps;
    return;
  }
  status.revision->failures = before->failures;
  // A job that holds nothing is judged afresh below.
  if (status.live() != nullptr) {
    context.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
  } else if (!status.finished() && !status.reservation) {
    api::removeCondition(status.conditions, kAdmitted);
  }
  applyEdit(context, compare(*before, *status.revision, status.progress));
}

void stampAttempt(const api::TrainingJob& job, api::Attempt& attempt) {
  attempt.podHash = podHashOf(job.spec, attempt.placement);
  attempt.graceSeconds = inSeconds(gracePeriod(job.spec, attempt.placement));
  const api::Requests requests = planner::demandOf(job, attempt.placement.accelerator).requests;
  attempt.requests = {requests.cpus, requests.memoryBytes};
}

}  // namespace trimtab::core
