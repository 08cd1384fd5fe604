#include "core/lifecycle/profile.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/hang_watch.h"
#include "core/lifecycle/measurements.h"
#include "core/lifecycle/step_watch.h"

namespace trimtab::core {
namespace {

using api::condition::kProfiled;

// A sample survives two missed queries, so one slow answer cancels no move.
constexpr int kIntervalsUntilStale = 3;
// A sample that arrives later than this says too little about the attempt as it is now.
constexpr Duration kMaxLag = 15min;
// One sample may have caught a save or an evaluation, so no move rests on it alone.
constexpr int kSamplesToActOn = 2;
// A job has few starts to learn from, so each one counts for much.
constexpr double kNewStartupWeight = 0.4;

// A start-up this many times the assumed one is not believed.
constexpr int kMaxStartupFactor = 10;

const MetricsSample* freshSample(ReconcileContext& context, const api::Attempt& attempt) {
  const auto& sample = context.seen.sample;
  if (!sample || sample->lag > kMaxLag || sample->attempt != attempt.number) return nullptr;
  const Duration interval = sample->log ? sample->log->period : context.tuning.profileInterval;
  return context.reached(sample->at + sample->lag + interval * kIntervalsUntilStale) ? nullptr : &*sample;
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
  // A much longer gap means that the samples were interrupted, and not that the trainer was slow. A log that
  // reports seldom says nothing of when training began.
  const bool seldom = sample.log && std::max(sample.log->period, sample.log->cadence.value_or(0s)) >
                                        context.tuning.profileInterval;
  if (!seldom && took < kMaxStartupFactor * inSeconds(context.tuning.assumptions.startup))
    blend(context.status.startupSeconds, std::max(0.0, took), kNewStartupWeight);
}

// Returns false if the step is a spike, which is left out.
bool absorbStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  followSignal(context, attempt, sample);
  if (isSpike(context, attempt, sample)) return false;
  watchStep(context, attempt, sample);
  recordStep(context, attempt, sample);
  return true;
}

std::string summary(const api::Measurement& measured, const api::Placement& placement) {
  if (!measured.stepsPerSecond) {
    return fmt::format(
        "Measured {:.0f}% tensor activity on {}; the speed is unknown because the trainer reports no steps",
        measured.compute.value_or(0) * 100, describe(placement));
  }
  return fmt::format(
      "Measured {:.3g} steps per second{} on {}", *measured.stepsPerSecond,
      measured.compute ? fmt::format(" and {:.0f}% tensor activity", *measured.compute * 100) : "",
      describe(placement));
}

std::string missingMetrics(const ReconcileContext& context, const api::Placement& placement) {
  const api::ProgressSource& source = context.spec.progress;
  const std::string& logError = context.seen.logError;
  std::string log =
      source.logPattern.empty()
          ? "The log shows no step either; if the trainer prints one, set spec.progress.logPattern"
          : "No line of the log gives a number for the first group of spec.progress.logPattern";
  if (!logError.empty()) log = "The step cannot be read from the log either: " + logError;
  if (placement.family() == api::Family::Cpu)
    return fmt::format("Prometheus has no {} for this pod. {}", source.metric, log);
  const bool gpu = placement.family() == api::Family::Gpu;
  return fmt::format(
      "Prometheus has neither {} nor {} for these pods; scrape port {} of the trainer, and the {}. {}",
      source.metric, gpu ? "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE" : "tensorcore_utilization", source.port,
      gpu ? "DCGM exporter" : "TPU device plugin", log);
}

// Returns the first time at which a sample's whole window lies after the trainer's start-up.
Time firstMeasurementAt(const ReconcileContext& context, const api::Attempt& attempt) {
  const planner::Assumptions& assumed = context.tuning.assumptions;
  return attempt.trainingTime.value_or(*attempt.runningTime + planner::startupOf(context.job, assumed)) +
         assumed.profile;
}

// Returns whether the reason is new.
bool setUnprofiled(ReconcileContext& context, const std::string& reason, std::string message) {
  context.status.live()->profiled = false;
  return context.setCondition(kProfiled, false, reason, std::move(message));
}

void measure(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample, Time warm) {
  const auto& measured = recordMeasurement(context, attempt, sample, warm);
  if (measured.samples < kSamplesToActOn) return;
  context.scheduling.profiled = true;
  const std::string message = summary(measured, attempt.placement);
  context.setCondition(kProfiled, true, "Measured", message);
  if (std::exchange(attempt.profiled, true)) return;
  context.tell("Profiled", message);
  saveProfileHistory(context);
}

}  // namespace

std::string profileKey(const api::TrainingJob& job) {
  const api::Model& model = job.spec.model;
  const api::Work& work = job.spec.work;
  if (model.name.empty()) return "";
  // Stored keys have neither of these two.
  const std::string compute =
      model.activeParameters || work.flopsPerStep
          ? fmt::format(" {} {}", model.activeParameters.value_or(0), work.flopsPerStep.value_or(0))
          : "";
  return fmt::format("{}/{} {} {} {} {} {} {}{}", job.meta.ns, model.name, api::nameOf(job.spec.framework),
                     model.parameters.value_or(0), model.precision ? api::nameOf(*model.precision) : "",
                     api::nameOf(model.method), work.tokensPerStep.value_or(0),
                     work.globalBatchSize.value_or(0), compute);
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
  const auto own = [](const api::Measurement& each) { return each.samples > 0 && !each.outdated; };
  if (context.spec.model.name.empty() || std::ranges::none_of(context.status.measurements, own)) return;
  auto current = context.status.measurements;
  std::erase_if(current, [](const api::Measurement& each) { return each.outdated; });
  context.act(SaveProfileHistory{{std::move(current), context.status.startupSeconds}});
}

void absorbSample(ReconcileContext& context) {
  api::Attempt* attempt = context.status.live();
  if (context.seen.sampleAwaited) return;
  context.status.utilization = {};
  if (attempt == nullptr || !attempt->runningTime) return;
  const MetricsSample* sample = freshSample(context, *attempt);
  const bool spike = sample != nullptr && sample->step && !absorbStep(context, *attempt, *sample);
  if (attempt->end) return;
  if (sample == nullptr) attempt->quietTime.reset();
  if (sample != nullptr && !sample->step) watchMissingStep(context, *attempt, *sample);

  if (!context.seen.metricsError.empty()) {
    if (setUnprofiled(context, "MetricsUnavailable",
                      context.seen.metricsError + "; the job stays where it is")) {
      context.warn("MetricsUnavailable", "Staying without measurements: " + context.seen.metricsError);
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
                  sample->log && !spike
                      ? "the log has not shown enough steps to give a speed"
                      : stepName(context) + " jumped, so its readings are left out until it is steady");
  } else if (sample == nullptr || (!sample->stepsPerSecond && !sample->compute)) {
    setUnprofiled(context, "NoMetrics", missingMetrics(context, attempt->placement));
  } else if (sample->step &&
             (sample->stepsPerSecond <= 0 || !attempt->trainingTime || context.scheduling.halted)) {
    setUnprofiled(context, "NotAdvancing", stepName(context) + " is not advancing; see the trainer's log");
  } else if (attempt->quietTime) {
    setUnprofiled(context, "NotAdvancing", "the trainer shows no sign of work; see its log");
  } else if (attempt->outdated) {
    setUnprofiled(context, "Outdated", "these pods are of the spec before its edit");
  } else {
    measure(context, *attempt, *sample, warm);
  }
}

}  // namespace trimtab::core
