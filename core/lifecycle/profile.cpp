#include "core/lifecycle/profile.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/hang_watch.h"
#include "core/lifecycle/step_watch.h"

namespace trimtab::core {
namespace {

using api::condition::kProfiled;

// A sample survives two missed queries, so one slow answer cancels no move.
constexpr int kIntervalsUntilStale = 3;
// A sample that arrives later than this says too little about the attempt as it is now.
constexpr Duration kMaxLag = 15min;
// The oldest shape is dropped beyond this many, to keep the status small.
constexpr std::size_t kMaxMeasurements = 24;
// A measurement is the mean of its samples. Beyond this many it becomes a moving average, so that it follows
// a change.
constexpr int kSamplesAveraged = 20;
// One sample may have caught a save or an evaluation, so no move rests on it alone.
constexpr int kSamplesToActOn = 2;
// A job has few starts to learn from, so each one counts for much.
constexpr double kNewStartupWeight = 0.4;

// A start-up this many times the assumed one is not believed.
constexpr int kMaxStartupFactor = 10;

const MetricsSample* freshSample(ReconcileContext& context, const api::Attempt& attempt) {
  const auto& sample = context.seen.sample;
  if (!sample || sample->lag > kMaxLag || sample->attempt != attempt.number) return nullptr;
  return context.reached(sample->at + sample->lag + context.tuning.profileInterval * kIntervalsUntilStale)
             ? nullptr
             : &*sample;
}

void blend(std::optional<double>& mean, const std::optional<double>& value, double weight) {
  if (value) mean = std::lerp(mean.value_or(*value), *value, weight);
}

void recordStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  // A trainer shows step 0 until it has loaded its checkpoint, and that step until it has compiled.
  if (sample.step <= 0) return;
  context.status.progress.step = attempt.endStep = sample.step;
  // The first reading may have been a spike.
  if (!attempt.firstStep || sample.step < attempt.firstStep) attempt.firstStep = sample.step;
  if (attempt.trainingTime || sample.step <= attempt.firstStep) return;
  attempt.trainingTime = sample.at;
  // It takes two samples to see a step advance, so training began about one and a half intervals ago.
  const double took =
      inSeconds(sample.at - attempt.startTime) - 1.5 * inSeconds(context.tuning.profileInterval);
  // A much longer gap means that the samples were interrupted, and not that the trainer was slow.
  if (took < kMaxStartupFactor * inSeconds(context.tuning.assumptions.startup))
    blend(context.status.startupSeconds, std::max(0.0, took), kNewStartupWeight);
}

const api::Measurement& recordMeasurement(api::JobStatus& status, api::Attempt& attempt,
                                          const MetricsSample& sample, Time warm) {
  auto& all = status.measurements;
  auto found = std::ranges::find_if(all, [&](const api::Measurement& each) {
    return each.accelerator == attempt.placement.accelerator && each.chips == attempt.placement.chips;
  });
  if (found == all.end()) {
    if (all.size() >= kMaxMeasurements) all.erase(all.begin());
    found = all.insert(all.end(), {attempt.placement.accelerator, attempt.placement.chips});
  }
  // Some servers go on returning a scrape after its source has gone. Its time then differs only by the
  // query's own delay, and it must not be counted again.
  if (attempt.readingTime && sample.at - *attempt.readingTime <= sample.lag / 100) return *found;
  attempt.readingTime = sample.at;
  const double weight = 1.0 / std::min(++found->samples, kSamplesAveraged);
  blend(found->stepsPerSecond, sample.stepsPerSecond, weight);
  if (sample.at - sample.usageLag < warm) return *found;
  blend(found->compute, sample.compute, weight);
  found->memory = std::max(found->memory, sample.memory);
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

// Returns the first time at which a sample's whole window lies after the trainer's start-up.
Time firstMeasurementAt(const ReconcileContext& context, const api::Attempt& attempt) {
  const planner::Assumptions& assumed = context.tuning.assumptions;
  return attempt.trainingTime.value_or(*attempt.runningTime + planner::startupOf(context.job, assumed)) +
         assumed.profile;
}

// Returns whether the reason is new.
bool setUnprofiled(ReconcileContext& context, std::string reason, std::string message) {
  context.status.live()->profiled = false;
  return context.setCondition(kProfiled, false, std::move(reason), std::move(message));
}

}  // namespace

std::string profileKey(const api::TrainingJob& job) {
  const api::Model& model = job.spec.model;
  const api::Work& work = job.spec.work;
  if (model.name.empty()) return "";
  return fmt::format("{}/{} {} {} {} {} {} {}", job.meta.ns, model.name, api::nameOf(job.spec.framework),
                     model.parameters.value_or(0), model.precision ? api::nameOf(*model.precision) : "",
                     api::nameOf(model.method), work.tokensPerStep.value_or(0),
                     work.globalBatchSize.value_or(0));
}

void inheritProfileHistory(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  if (context.seen.profileHistory == nullptr || !status.attempts.empty() || !status.measurements.empty())
    return;
  status.measurements = context.seen.profileHistory->measurements;
  status.startupSeconds = context.seen.profileHistory->startupSeconds;
  for (api::Measurement& each : status.measurements) each.samples = 0;
}

void saveProfileHistory(ReconcileContext& context) {
  const auto own = [](const api::Measurement& each) { return each.samples > 0; };
  if (context.spec.model.name.empty() || std::ranges::none_of(context.status.measurements, own)) return;
  context.act(SaveProfileHistory{{context.status.measurements, context.status.startupSeconds}});
}

void absorbSample(ReconcileContext& context) {
  api::Attempt* attempt = context.status.live();
  if (context.seen.sampleAwaited) return;
  context.status.utilization = {};
  if (attempt == nullptr || !attempt->runningTime) return;
  const MetricsSample* sample = freshSample(context, *attempt);
  const bool spike = sample != nullptr && sample->step && isSpike(context, *attempt, *sample);
  if (sample != nullptr && sample->step && !spike) {
    watchStep(context, *attempt, *sample);
    recordStep(context, *attempt, *sample);
  }
  if (attempt->end) return;
  if (sample == nullptr) attempt->quietTime.reset();
  if (sample != nullptr && !sample->step) watchMissingStep(context, *attempt, *sample);

  if (!context.seen.metricsError.empty()) {
    if (setUnprofiled(context, "MetricsUnavailable",
                      context.seen.metricsError + "; the job stays where it is")) {
      context.warn("MetricsUnavailable", context.seen.metricsError);
    }
    return;
  }
  if (sample != nullptr) context.status.utilization = {sample->compute, sample->memory};

  const Time warm = firstMeasurementAt(context, *attempt);
  if (!context.reached(warm) || (sample != nullptr && sample->at < warm)) {
    setUnprofiled(context, "WarmingUp", "the first measurement is due at " + formatTime(warm));
  } else if (sample != nullptr && sample->step && (spike || !sample->stepsPerSecond) &&
             !context.scheduling.halted) {
    setUnprofiled(context, "WarmingUp",
                  context.spec.progress.metric + " jumped, so its readings are left out until it is steady");
  } else if (sample == nullptr || (!sample->stepsPerSecond && !sample->compute)) {
    setUnprofiled(context, "NoMetrics", missingMetrics(context.spec, attempt->placement));
  } else if (sample->step &&
             (sample->stepsPerSecond <= 0 || !attempt->trainingTime || context.scheduling.halted)) {
    setUnprofiled(context, "NotAdvancing",
                  context.spec.progress.metric + " is not advancing; see the trainer's log");
  } else if (attempt->quietTime) {
    setUnprofiled(context, "NotAdvancing", "the trainer shows no sign of work; see its log");
  } else if (const auto& measured = recordMeasurement(context.status, *attempt, *sample, warm);
             measured.samples >= kSamplesToActOn) {
    context.scheduling.profiled = true;
    const std::string message = summary(measured, attempt->placement);
    context.setCondition(kProfiled, true, "Measured", message);
    if (std::exchange(attempt->profiled, true)) return;
    context.tell("Profiled", message);
    saveProfileHistory(context);
  }
}

}  // namespace trimtab::core
