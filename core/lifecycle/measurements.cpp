#include "core/lifecycle/measurements.h"

#include <algorithm>
#include <cmath>

#include "core/lifecycle/hang_watch.h"

namespace trimtab::core {
namespace {

// The oldest shape is dropped beyond this many, to keep the status small.
constexpr std::size_t kMaxMeasurements = 24;
// A measurement is the mean of its samples. Beyond this many it becomes a moving average, so that it follows
// a change.
constexpr int kSamplesAveraged = 20;
// If an edit to the template changes the speed by more than this share, a step is no longer the same work.
constexpr double kSameWork = 0.15;

auto isOf(const api::Placement& placement) {
  return [shape = planner::shapeOf(placement)](const api::Measurement& each) {
    return planner::isOf(each, shape);
  };
}

// Only a measurement can tell whether an edited template still does the same work in a step.
void settleOutdated(api::TrainingJob& job, const api::Placement& placement, const MetricsSample& sample) {
  auto& all = job.status.measurements;
  // This sample says nothing of another accelerator's override, nor of whether the job now uses its chips.
  std::erase_if(all, [&](const api::Measurement& each) {
    return each.outdated && each.accelerator != placement.accelerator &&
           (each.chipsIdle || !job.spec.overrides.empty());
  });
  const auto old = std::ranges::find_if(all, isOf(placement));
  const bool same = old != all.end() && old->outdated && old->stepsPerSecond > 0 && sample.stepsPerSecond &&
                    std::abs(*sample.stepsPerSecond / *old->stepsPerSecond - 1) <= kSameWork;
  if (!same) {
    std::erase_if(all, [](const api::Measurement& each) { return each.outdated; });
    return;
  }
  *old = {old->accelerator, old->chips};
  for (api::Measurement& each : all) each.outdated = false;
}

}  // namespace

void blend(std::optional<double>& mean, const std::optional<double>& value, double weight) {
  if (value) mean = std::lerp(mean.value_or(*value), *value, weight);
}

const api::Measurement& recordMeasurement(ReconcileContext& context, api::Attempt& attempt,
                                          const MetricsSample& sample, Time warm) {
  settleOutdated(context.job, attempt.placement, sample);
  auto& all = context.status.measurements;
  auto found = std::ranges::find_if(all, isOf(attempt.placement));
  if (found == all.end()) {
    if (all.size() >= kMaxMeasurements) all.erase(all.begin());
    const planner::Shape shape = planner::shapeOf(attempt.placement);
    found = all.insert(all.end(), {shape.accelerator, shape.chips});
  }
  // One that was stored without its nodes is taken to be of these.
  if (attempt.placement.family() == api::Family::Gpu) found->nodes = attempt.placement.nodes;
  // Some servers go on returning a scrape after its source has gone. Its time then differs only by the
  // query's own delay, and it must not be counted again. Nor must a log that has no new step.
  if (attempt.readingTime && (sample.at - *attempt.readingTime <= sample.lag / 100 ||
                              (sample.log && attempt.advanceTime <= attempt.readingTime)))
    return *found;
  attempt.readingTime = sample.at;
  const double weight = 1.0 / std::min(++found->samples, kSamplesAveraged);
  blend(found->stepsPerSecond, sample.stepsPerSecond, weight);
  if (sample.at - sample.usageLag < warm) return *found;
  blend(found->compute, sample.compute, weight);
  found->memory = std::max(found->memory, sample.memory);
  found->chipsIdle = context.spec.cpu && areIdle(sample.busy, found->compute);
  return *found;
}

void forgetMeasurement(api::JobStatus& status, const api::Placement& placement) {
  std::erase_if(status.measurements, isOf(placement));
}

}  // namespace trimtab::core
