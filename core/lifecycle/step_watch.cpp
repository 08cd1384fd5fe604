#include "core/lifecycle/step_watch.h"

#include <algorithm>

#include <fmt/core.h>

namespace trimtab::core {
namespace {

using namespace api::condition;

// Without spec.stallTimeout, a stall is reported after this long, which is more than most evaluations take.
constexpr Duration kReportedStall = 30min;
// A job is halted once it has missed this many steps, so that one slow step does not count.
constexpr double kStepsUntilHalted = 3;
// A save may be cut short, and the one before it may still have been on its way to storage.
constexpr double kIntervalsForgiven = 2;

// The step must also have stood still for this many query intervals, as one scrape may simply be late.
constexpr int kIntervalsUntilHalted = 2;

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
      attempt.number, step, *attempt.startStep, checkpoint->path, context.spec.progress.metric);
  context.status.resumeFailed = true;
  context.setCondition(kResumeFailed, true, "FarBehindCheckpoint", message);
  context.warn(kResumeFailed, message);
  context.rankAgain();
}

void checkStall(ReconcileContext& context, const api::Attempt& attempt, const MetricsSample& sample) {
  // Loading and compiling hold the step still too.
  const Time since =
      attempt.trainingTime
          ? *attempt.advanceTime
          : std::max(*attempt.advanceTime,
                     *attempt.runningTime + planner::startupOf(context.job, context.tuning.assumptions));
  const Duration still = sample.at - since;
  const double speed = context.status.progress.stepsPerSecond.value_or(0);
  context.scheduling.halted = attempt.trainingTime &&
                              still >= kIntervalsUntilHalted * context.tuning.profileInterval &&
                              inSeconds(still) * speed >= kStepsUntilHalted;
  if (still < context.spec.stallTimeout.value_or(kReportedStall))
    return api::removeCondition(context.status.conditions, kStalled);

  context.scheduling.halted = true;

  const std::string message = fmt::format(
      "{} has stood at {} for {}{}{}", context.spec.progress.metric, *sample.step, formatDuration(still),
      sample.compute ? fmt::format(", at {:.0f}% tensor activity", *sample.compute * 100) : "",
      context.spec.stallTimeout ? "" : "; set spec.stallTimeout to have such an attempt restarted");
  if (context.spec.stallTimeout) context.stall = message;
  if (context.setCondition(kStalled, true, "StepNotAdvancing", message))
    context.warn(kStalled,
                 fmt::format("{}; the attempt costs {}", message, formatRate(attempt.placement.hourly)));
}

}  // namespace

void watchStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  const bool changed = sample.step > 0 && sample.step != attempt.endStep;
  if (changed || !attempt.advanceTime) attempt.advanceTime = sample.at;
  // Only a step that advances shows where training really began.
  if (!attempt.trainingTime && attempt.firstStep && sample.step > attempt.firstStep)
    checkResume(context, attempt, *sample.step);
  if (!attempt.end) checkStall(context, attempt, sample);
}

}  // namespace trimtab::core
