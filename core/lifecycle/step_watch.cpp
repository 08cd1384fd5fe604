#include "core/lifecycle/step_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/lifecycle/hang_watch.h"
#include "core/lifecycle/measurements.h"

namespace trimtab::core {
namespace {

using namespace api::condition;

// A save may be cut short, and the one before it may still have been on its way to storage.
constexpr double kIntervalsForgiven = 2;

// No trainer runs this many times as fast as it has so far.
constexpr double kMaxSpeedUp = 20;
// A jump that outlasts the profiling window and this many query intervals is no spike.
constexpr int kIntervalsDoubted = 3;

// Returns the fastest speed that the job has shown, which gives the trainer the benefit of the doubt.
double topSpeed(const api::JobStatus& status) {
  double speed = 0;
  for (const api::Measurement& each : status.measurements)
    speed = std::max(speed, each.stepsPerSecond.value_or(0));
  for (const api::Attempt& each : status.attempts) {
    if (!each.firstStep || !each.endStep || !each.trainingTime || each.advanceTime <= each.trainingTime)
      continue;
    speed = std::max(speed, static_cast<double>(*each.endStep - *each.firstStep) /
                                inSeconds(*each.advanceTime - *each.trainingTime));
  }
  return speed;
}

void checkResume(ReconcileContext& context, const api::Attempt& attempt, std::int64_t step) {
  const auto& checkpoint = context.spec.checkpoint;
  const double speed = topSpeed(context.status);
  if (!checkpoint || !attempt.startStep || speed == 0) return;
  const double forgiven = 1 + speed * kIntervalsForgiven * inSeconds(checkpoint->interval);
  if (static_cast<double>(*attempt.startStep - step) <= forgiven) return;
  const std::string message = fmt::format(
      "attempt {} began near step {}, where step {} was expected, so the job is moved no more. Check that "
      "the trainer saves to and loads from {}, and that {} counts from the start of the run",
      attempt.number, step, *attempt.startStep, checkpoint->path, stepName(context));
  context.status.resumeFailed = true;
  context.setCondition(kResumeFailed, true, "FarBehindCheckpoint", message);
  context.warn(kResumeFailed, fmt::format("Moving the job no more, because it resumed near step {} and not "
                                          "at step {}; check that it loads its checkpoint",
                                          step, *attempt.startStep));
  context.rankAgain();
}

}  // namespace

std::string stepName(const ReconcileContext& context) {
  return context.status.progress.signal == api::StepSignal::Log ? "the step in the log"
                                                                : context.spec.progress.metric;
}

void followSignal(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  if (attempt.outdated) return;
  api::Progress& progress = context.status.progress;
  const auto signal = sample.log ? api::StepSignal::Log : api::StepSignal::Gauge;
  const auto total = context.spec.work.steps ? context.spec.work.steps : sample.totalSteps;
  const bool otherSignal = progress.signal.value_or(api::StepSignal::Gauge) != signal;
  const bool otherTotal = total && progress.totalSteps && total != progress.totalSteps;
  if (attempt.firstStep && (otherSignal || (sample.log && otherTotal))) {
    attempt.startStep = attempt.firstStep = attempt.endStep = std::nullopt;
    attempt.trainingTime = attempt.advanceTime = std::nullopt;
    forgetMeasurement(context.status, attempt.placement);
  }
  progress.signal = signal;
  // A total that the step has passed was that of one epoch.
  if (total || otherSignal || sample.step > progress.totalSteps) progress.totalSteps = total;
}

bool isSpike(const ReconcileContext& context, const api::Attempt& attempt, const MetricsSample& sample) {
  if (!attempt.trainingTime || !attempt.advanceTime || !attempt.firstStep || !attempt.endStep) return false;
  // A log may hold back many steps, and then show them at once.
  if (sample.log) return false;
  const Duration interval = context.tuning.profileInterval;
  const Duration since = sample.at - *attempt.advanceTime;
  if (since > context.tuning.assumptions.profile + kIntervalsDoubted * interval) return false;
  // One more step is added, because the first reading may have come just after one.
  const double shown = static_cast<double>(*attempt.endStep - *attempt.firstStep + 1) /
                       inSeconds(std::max(interval, *attempt.advanceTime - *attempt.trainingTime));
  const double speed = std::max(shown, context.status.progress.stepsPerSecond.value_or(0));
  return static_cast<double>(*sample.step - *attempt.endStep) >
         kMaxSpeedUp * (1 + speed * inSeconds(since + interval));
}

void watchStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  const bool changed = sample.step > 0 && sample.step != attempt.endStep;
  if (changed || !attempt.advanceTime) attempt.advanceTime = sample.at;
  // Only a step that advances shows where training really began.
  if (!attempt.trainingTime && attempt.firstStep && sample.step > attempt.firstStep)
    checkResume(context, attempt, *sample.step);
  if (!attempt.end) watchStandingStep(context, attempt, sample);
}

}  // namespace trimtab::core
