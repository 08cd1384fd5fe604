// Turns readings into progress and measurements. A reading that is missing, old, from an earlier
// attempt or from the warm-up is unknown, never zero.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using api::condition::kProfiled;

constexpr int kIntervalsUntilStale = 3;
constexpr std::size_t kMostMeasurements = 24;

const Reading* freshReading(JobTurn& turn, const api::Attempt& attempt) {
  const auto& reading = turn.seen.reading;
  if (!reading || reading->attempt != attempt.number) return nullptr;
  return turn.reached(reading->at + turn.tuning.profileInterval * kIntervalsUntilStale) ? nullptr : &*reading;
}

void recordStep(JobTurn& turn, api::Attempt& attempt, const Reading& reading) {
  // A trainer shows step 0 until it has loaded its checkpoint.
  if (reading.step <= 0) return;
  turn.status.progress.step = attempt.endStep = reading.step;
  if (!attempt.trainingTime && reading.stepsPerSecond > 0) attempt.trainingTime = reading.at;
}

void recordMeasurement(api::JobStatus& status, const api::Placement& placement, const Reading& reading) {
  auto& all = status.measurements;
  auto found = std::ranges::find_if(all, [&](const api::Measurement& each) {
    return each.accelerator == placement.accelerator && each.chips == placement.chips;
  });
  if (found == all.end()) {
    if (all.size() >= kMostMeasurements) all.erase(all.begin());
    found = all.insert(all.end(), {placement.accelerator, placement.chips});
  }
  if (reading.stepsPerSecond) found->stepsPerSecond = reading.stepsPerSecond;
  if (reading.compute) found->compute = reading.compute;
}

std::string summary(const Reading& reading, const api::Placement& placement) {
  const std::string speed = reading.stepsPerSecond
                                ? fmt::format("{:.3g} steps a second", *reading.stepsPerSecond)
                                : "no step gauge";
  const std::string use =
      reading.compute ? fmt::format("{:.0f}% tensor activity", *reading.compute * 100) : "no utilisation";
  return fmt::format("Measured {} and {} on {}", speed, use, describe(placement));
}

}  // namespace

void absorbReading(JobTurn& turn) {
  api::Attempt* attempt = turn.status.live();
  turn.status.utilization = {};
  if (attempt == nullptr || !attempt->runningTime) return;
  const Reading* reading = freshReading(turn, *attempt);
  if (reading != nullptr) recordStep(turn, *attempt, *reading);
  if (attempt->end) return;

  if (!turn.seen.metricsError.empty()) {
    if (turn.setCondition(kProfiled, false, "MetricsUnavailable",
                          turn.seen.metricsError + "; the job stays where it is")) {
      turn.warn("MetricsUnavailable", turn.seen.metricsError);
    }
    return;
  }
  if (reading != nullptr) turn.status.utilization = {reading->compute, reading->memory};

  const Time warm = attempt->trainingTime.value_or(*attempt->runningTime) + turn.tuning.assumptions.startup +
                    turn.tuning.profileWindow;
  if (!turn.reached(warm) || (reading != nullptr && reading->at < warm)) {
    turn.setCondition(kProfiled, false, "WarmingUp", "the first measurement is due at " + formatTime(warm));
  } else if (reading == nullptr || (!reading->stepsPerSecond && !reading->compute)) {
    turn.setCondition(
        kProfiled, false, "NoMetrics",
        fmt::format(
            "Prometheus has neither {} nor {} for these pods; scrape port {} of the trainer, and the {}",
            turn.spec.progress.metric,
            attempt->placement.family() == api::Family::Gpu ? "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"
                                                            : "tensorcore_utilization",
            turn.spec.progress.port,
            attempt->placement.family() == api::Family::Gpu ? "DCGM exporter" : "TPU device plugin"));
  } else if (reading->step && (reading->stepsPerSecond <= 0 || !attempt->trainingTime)) {
    turn.setCondition(kProfiled, false, "NotAdvancing",
                      turn.spec.progress.metric + " is not advancing; see the trainer's log");
  } else {
    recordMeasurement(turn.status, attempt->placement, *reading);
    turn.profiled = true;
    const std::string message = summary(*reading, attempt->placement);
    if (turn.setCondition(kProfiled, true, "Measured", message)) turn.tell("Profiled", message);
  }
}

}  // namespace trimtab::lifecycle
