#include "planner/forecast.h"

#include <algorithm>
#include <cmath>

namespace trimtab::planner {
namespace {

using api::Measurement;

// A job of unknown length is ranked by the cost of this much of its work at the size it asked for.
constexpr Duration kNominalRuntime = 24h;
constexpr double kLeastShareLeft = 1.0 / 24;

// Tensor core activity.
constexpr double kWellFed = 0.4;
constexpr double kWaiting = 0.25;
constexpr double kNotTraining = 0.01;

constexpr double kClearlyFaster = 1.15;

Shape shapeOf(const Measurement& measurement) { return {measurement.accelerator, measurement.chips}; }

// The same chip says most about a shape, then the nearest size, then the latest.
const Measurement& mostTelling(const std::vector<Measurement>& all, const Shape& shape) {
  const auto distance = [&](const Measurement& each) {
    return std::pair(each.accelerator != shape.accelerator,
                     std::abs(std::log2(static_cast<double>(each.chips) / shape.chips)));
  };
  return *std::ranges::min_element(all.rbegin(), all.rend(), {}, distance);
}

}  // namespace

bool leftChipsWaiting(const Measurement& measurement, const std::vector<Measurement>& all) {
  const double compute = measurement.compute.value_or(kWellFed);
  if (compute < kNotTraining || compute >= kWaiting) return false;
  // Some models never fill a chip. They show it by going faster on another shape.
  return !measurement.stepsPerSecond || std::ranges::none_of(all, [&](const Measurement& other) {
    return other.stepsPerSecond > *measurement.stepsPerSecond * kClearlyFaster;
  });
}

Forecast::Forecast(const api::TrainingJob& job, const Shape& asked) : job_(job) {
  const api::Work& work = job.spec.work;
  const auto perStep = operationsPerStep(job.spec);
  if (!work.expectedRuntime && work.steps && perStep) {
    operations_ = *perStep * static_cast<double>(*work.steps);
    return;
  }
  operations_ =
      inSeconds(work.expectedRuntime.value_or(kNominalRuntime)) * expectedThroughput(job.spec, asked);
  lengthKnown_ = work.expectedRuntime ||
                 (work.steps && std::ranges::any_of(job.status.measurements, [](const auto& each) {
                    return each.stepsPerSecond.has_value();
                  }));
}

// In jobs a second. Without work.steps, speeds are relative to the first that was measured.
double Forecast::paceOf(const Measurement& measurement) const {
  const auto prior = [&](const Measurement& each) {
    return expectedThroughput(job_.spec, shapeOf(each)) / operations_;
  };
  if (!measurement.stepsPerSecond) return prior(measurement);
  if (job_.spec.work.steps) return *measurement.stepsPerSecond / static_cast<double>(*job_.spec.work.steps);
  const auto first = std::ranges::find_if(job_.status.measurements,
                                          [](const auto& each) { return each.stepsPerSecond.has_value(); });
  return prior(*first) * *measurement.stepsPerSecond / *first->stepsPerSecond;
}

double Forecast::correctedPace(const Shape& shape) const {
  const auto& all = job_.status.measurements;
  const double throughput = expectedThroughput(job_.spec, shape);
  if (all.empty()) return throughput / operations_;

  const Measurement& basis = mostTelling(all, shape);
  if (shapeOf(basis) == shape && basis.stepsPerSecond) return paceOf(basis);
  double pace = paceOf(basis) * throughput / expectedThroughput(job_.spec, shapeOf(basis));
  // Chips that waited could do more, but no shape outruns whatever they waited for.
  if (leftChipsWaiting(basis, all)) pace *= kWellFed / *basis.compute;
  for (const Measurement& each : all) {
    if (leftChipsWaiting(each, all)) pace = std::min(pace, paceOf(each));
  }
  return pace;
}

Speed Forecast::speedOn(const Shape& shape) const {
  Speed speed{.jobsPerSecond = correctedPace(shape),
              .source = lengthKnown_ ? api::SpeedSource::Estimated : api::SpeedSource::Unknown};
  if (job_.spec.work.steps && lengthKnown_) {
    speed.stepsPerSecond = speed.jobsPerSecond * static_cast<double>(*job_.spec.work.steps);
  }
  for (const Measurement& each : job_.status.measurements) {
    if (shapeOf(each) != shape || !each.stepsPerSecond) continue;
    speed.stepsPerSecond = each.stepsPerSecond;
    if (job_.spec.work.steps) speed.source = api::SpeedSource::Measured;
  }
  return speed;
}

double Forecast::remaining() const {
  const api::Progress& progress = job_.status.progress;
  if (job_.spec.work.steps && progress.step) return std::max(0.0, 1 - progress.done);
  // With no end in sight, expect a job to run as long again as it has overrun, or as it has run.
  if (lengthKnown_) return std::abs(1 - progress.done);
  return progress.done > 0 ? std::max(kLeastShareLeft, progress.done) : 1;
}

}  // namespace trimtab::planner
