// Turns readings into progress and measurements. A reading that is missing, old, from an earlier
// attempt or from the warm-up is unknown, never zero.
#include <cmath>

#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using api::condition::kProfiled;

constexpr int kIntervalsUntilStale = 3;
constexpr Duration kMostLag = 15min;
constexpr std::size_t kMostMeasurements = 24;
// A measurement is the mean of its readings, in which each new one counts for at least a twentieth.
constexpr int kReadingsRemembered = 20;
constexpr int kReadingsToActOn = 2;
constexpr double kNewStartupWeight = 0.4;

const Reading* freshReading(JobTurn& turn, const api::Attempt& attempt) {
  const auto& reading = turn.seen.reading;
  if (!reading || reading->lag > kMostLag || reading->attempt != attempt.number) return nullptr;
  return turn.reached(reading->at + reading->lag + turn.tuning.profileInterval * kIntervalsUntilStale)
             ? nullptr
             : &*reading;
}

void blend(std::optional<double>& mean, const std::optional<double>& value, double weight) {
  if (value) mean = std::lerp(mean.value_or(*value), *value, weight);
}

void recordStep(JobTurn& turn, api::Attempt& attempt, const Reading& reading) {
  // A trainer shows step 0 until it has loaded its checkpoint, and that step until it has compiled.
  if (reading.step <= 0) return;
  turn.status.progress.step = attempt.endStep = reading.step;
  if (!attempt.firstStep) attempt.firstStep = reading.step;
  if (attempt.trainingTime || reading.step <= attempt.firstStep) return;
  attempt.trainingTime = reading.at;
  // It takes two readings to see a step advance, so training began about one and a half intervals ago.
  const double took =
      inSeconds(reading.at - attempt.startTime) - 1.5 * inSeconds(turn.tuning.profileInterval);
  // A much longer gap means that the readings were interrupted, not that the trainer was slow.
  if (took < 10 * inSeconds(turn.tuning.assumptions.startup))
    blend(turn.status.startupSeconds, std::max(0.0, took), kNewStartupWeight);
}

const api::Measurement& recordMeasurement(api::JobStatus& status, api::Attempt& attempt,
                                          const Reading& reading, Time warm) {
  auto& all = status.measurements;
  auto found = std::ranges::find_if(all, [&](const api::Measurement& each) {
    return each.accelerator == attempt.placement.accelerator && each.chips == attempt.placement.chips;
  });
  if (found == all.end()) {
    if (all.size() >= kMostMeasurements) all.erase(all.begin());
    found = all.insert(all.end(), {attempt.placement.accelerator, attempt.placement.chips});
  }
  // Where samples outlive their source, the same one comes back, give or take the query's own delay.
  if (attempt.readingTime && reading.at - *attempt.readingTime <= reading.lag / 100) return *found;
  attempt.readingTime = reading.at;
  const double weight = 1.0 / std::min(++found->samples, kReadingsRemembered);
  blend(found->stepsPerSecond, reading.stepsPerSecond, weight);
  if (reading.at - reading.usageLag < warm) return *found;
  blend(found->compute, reading.compute, weight);
  found->memory = std::max(found->memory, reading.memory);
  return *found;
}

std::string summary(const api::Measurement& measured, const api::Placement& placement) {
  const std::string speed = measured.stepsPerSecond
                                ? fmt::format("{:.3g} steps a second", *measured.stepsPerSecond)
                                : "no step gauge";
  const std::string use =
      measured.compute ? fmt::format("{:.0f}% tensor activity", *measured.compute * 100) : "no utilisation";
  return fmt::format("Measured {} and {} on {}", speed, use, describe(placement));
}

std::string missingMetrics(const api::JobSpec& spec, const api::Placement& placement) {
  const bool gpu = placement.family() == api::Family::Gpu;
  return fmt::format(
      "Prometheus has neither {} nor {} for these pods; scrape port {} of the trainer, and the {}",
      spec.progress.metric, gpu ? "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE" : "tensorcore_utilization",
      spec.progress.port, gpu ? "DCGM exporter" : "TPU device plugin");
}

// When a reading's window first lies wholly after the start-up.
Time firstMeasurementAt(const JobTurn& turn, const api::Attempt& attempt) {
  const planner::Assumptions& assumed = turn.tuning.assumptions;
  return attempt.trainingTime.value_or(*attempt.runningTime + planner::startupOf(turn.job, assumed)) +
         assumed.profile;
}

}  // namespace

void inheritLessons(JobTurn& turn) {
  api::JobStatus& status = turn.status;
  if (turn.seen.lessons == nullptr || !status.attempts.empty() || !status.measurements.empty()) return;
  status.measurements = turn.seen.lessons->measurements;
  status.startupSeconds = turn.seen.lessons->startupSeconds;
  for (api::Measurement& each : status.measurements) each.samples = 0;
}

void passOnLessons(JobTurn& turn) {
  const auto own = [](const api::Measurement& each) { return each.samples > 0; };
  if (turn.spec.model.name.empty() || std::ranges::none_of(turn.status.measurements, own)) return;
  turn.act(Remember{{turn.status.measurements, turn.status.startupSeconds}});
}

void absorbReading(JobTurn& turn) {
  api::Attempt* attempt = turn.status.live();
  if (turn.seen.readingAwaited) return;
  turn.status.utilization = {};
  if (attempt == nullptr || !attempt->runningTime) return;
  const Reading* reading = freshReading(turn, *attempt);
  if (reading != nullptr && reading->step) {
    watchStep(turn, *attempt, *reading);
    recordStep(turn, *attempt, *reading);
  }
  if (attempt->end) return;

  if (!turn.seen.metricsError.empty()) {
    if (turn.setCondition(kProfiled, false, "MetricsUnavailable",
                          turn.seen.metricsError + "; the job stays where it is")) {
      turn.warn("MetricsUnavailable", turn.seen.metricsError);
    }
    return;
  }
  if (reading != nullptr) turn.status.utilization = {reading->compute, reading->memory};

  const Time warm = firstMeasurementAt(turn, *attempt);
  if (!turn.reached(warm) || (reading != nullptr && reading->at < warm)) {
    turn.setCondition(kProfiled, false, "WarmingUp", "the first measurement is due at " + formatTime(warm));
  } else if (reading == nullptr || (!reading->stepsPerSecond && !reading->compute)) {
    turn.setCondition(kProfiled, false, "NoMetrics", missingMetrics(turn.spec, attempt->placement));
  } else if (reading->step && (reading->stepsPerSecond <= 0 || !attempt->trainingTime || turn.halted)) {
    turn.setCondition(kProfiled, false, "NotAdvancing",
                      turn.spec.progress.metric + " is not advancing; see the trainer's log");
  } else if (const auto& measured = recordMeasurement(turn.status, *attempt, *reading, warm);
             measured.samples >= kReadingsToActOn) {
    turn.profiled = true;
    const std::string message = summary(measured, attempt->placement);
    if (!turn.setCondition(kProfiled, true, "Measured", message)) return;
    turn.tell("Profiled", message);
    passOnLessons(turn);
  }
}

}  // namespace trimtab::lifecycle
