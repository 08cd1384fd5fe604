// Watches the step for a stall, and for a resume that lost work. Utilisation proves nothing: a hung
// collective keeps its chips busy.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using namespace api::condition;

constexpr Duration kReportedStall = 30min;
constexpr double kStepsUntilHalted = 3;
// A save may be cut short, and the one before it may still have been on its way to storage.
constexpr double kIntervalsForgiven = 2;

// The fastest that the job has been seen to go, so that a doubt counts for the trainer.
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

void checkResume(JobTurn& turn, const api::Attempt& attempt, std::int64_t step) {
  const auto& checkpoint = turn.spec.checkpoint;
  const double speed = topSpeed(turn.status);
  if (!checkpoint || !attempt.startStep || speed == 0) return;
  const double forgiven = 1 + speed * kIntervalsForgiven * inSeconds(checkpoint->interval);
  if (static_cast<double>(*attempt.startStep - step) <= forgiven) return;
  const std::string message = fmt::format(
      "attempt {} began near step {}, where step {} was expected, so the job is moved no more. Check that "
      "the trainer saves to and loads from {}, and that {} counts from the start of the run",
      attempt.number, step, *attempt.startStep, checkpoint->path, turn.spec.progress.metric);
  turn.setCondition(kResumeFailed, true, "FarBehindCheckpoint", message);
  turn.warn(kResumeFailed, message);
  turn.rankAgain();
}

void checkStall(JobTurn& turn, const api::Attempt& attempt, const Reading& reading) {
  // Loading and compiling hold the step still too.
  const Time since =
      attempt.trainingTime
          ? *attempt.advanceTime
          : std::max(*attempt.advanceTime,
                     *attempt.runningTime + planner::startupOf(turn.job, turn.tuning.assumptions));
  const Duration still = reading.at - since;
  const double speed = turn.status.progress.stepsPerSecond.value_or(0);
  turn.halted = attempt.trainingTime && still >= 2 * turn.tuning.profileInterval &&
                inSeconds(still) * speed >= kStepsUntilHalted;
  if (still < turn.spec.stallTimeout.value_or(kReportedStall))
    return api::removeCondition(turn.status.conditions, kStalled);

  turn.halted = true;
  turn.stalled = turn.spec.stallTimeout.has_value();
  const std::string message = fmt::format(
      "{} has stood at {} for {}{}{}", turn.spec.progress.metric, *reading.step, formatDuration(still),
      reading.compute ? fmt::format(", at {:.0f}% tensor activity", *reading.compute * 100) : "",
      turn.stalled ? "" : "; set spec.stallTimeout to have such an attempt restarted");
  if (turn.setCondition(kStalled, true, "StepNotAdvancing", message))
    turn.warn(kStalled,
              fmt::format("{}; the attempt costs {}", message, formatRate(attempt.placement.hourly)));
}

}  // namespace

void watchStep(JobTurn& turn, api::Attempt& attempt, const Reading& reading) {
  const bool changed = reading.step > 0 && reading.step != attempt.endStep;
  if (changed || !attempt.advanceTime) attempt.advanceTime = reading.at;
  // Only a step that advances shows where training really began.
  if (!attempt.trainingTime && attempt.firstStep && reading.step > attempt.firstStep)
    checkResume(turn, attempt, *reading.step);
  if (!attempt.end) checkStall(turn, attempt, reading);
}

}  // namespace trimtab::lifecycle
