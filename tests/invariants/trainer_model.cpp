#include "tests/invariants/trainer_model.h"

#include <algorithm>
#include <cmath>

#include "tests/invariants/defects.h"

namespace trimtab::invariants {
namespace {

constexpr Duration kStartup = 20s;

double stepsPerSecond(const api::Placement& placement) { return std::pow(placement.chips / 4.0, 0.6); }

void exitAll(Truth& truth, const Gang& gang, Time time, int code) {
  for (Pod& pod : truth.pods) {
    if (gang.owns(pod)) pod.exitBy(time, code);
  }
}

bool allRanksRun(const Truth& truth, const Gang& gang) {
  return gang.attempt.placement.nodes == std::ranges::count_if(truth.pods, [&](const Pod& pod) {
           return gang.owns(pod) && pod.process == Pod::Process::Running && pod.exitAt == kNever;
         });
}

void save(Job& job, Gang& gang, Time now) {
  if (job.stored->spec.checkpoint) job.savedStep = gang.step;
  gang.savedAt = now;
}

void train(Truth& truth, Gang& gang) {
  Job& job = truth.jobs.at(gang.job);
  const api::JobSpec& spec = job.stored->spec;
  if (!gang.trainsFrom) {
    gang.trainsFrom = gang.savedAt = truth.now + kStartup;
    gang.step = job.savedStep;
  }
  if (truth.now <= *gang.trainsFrom) return;
  const auto steps = static_cast<double>(*spec.work.steps);
  gang.step = std::min(steps, gang.step + stepsPerSecond(gang.attempt.placement) * inSeconds(kTick));
  const bool done = gang.step >= steps;
  if (done || (spec.checkpoint && truth.now >= gang.savedAt + spec.checkpoint->interval))
    save(job, gang, truth.now);
  if (done) exitAll(truth, gang, truth.now + kTick, 0);
  job.trained = job.trained || done;
}

}  // namespace

void advanceTrainers(Truth& truth) {
  for (Gang& gang : truth.gangs) {
    if (allRanksRun(truth, gang)) {
      if (!keepsFromTraining(truth, gang)) train(truth, gang);
    } else if (gang.trainsFrom) {
      // The collective fails once a rank is missing.
      exitAll(truth, gang, truth.now + (1 + truth.roll(3)) * kTick, 1);
    }
  }
}

void terminate(Truth& truth, Pod& pod) {
  Gang* gang = truth.gang(pod.owner, pod.view.attempt);
  if (gang == nullptr) {
    pod.exitAt = std::min(pod.exitAt, truth.now);
    return;
  }
  const Time exitAt = truth.now + truth.roll(3) * kTick;
  if (gang->trainsFrom && allRanksRun(truth, *gang)) {
    save(truth.jobs.at(gang->job), *gang, truth.now);
    // Some frameworks pass the signal on, so that every rank exits 0 though only one was told to.
    if (truth.roll(2) == 0) exitAll(truth, *gang, exitAt, 0);
  }
  pod.exitBy(exitAt, 0);
}

core::MetricsSample measure(Truth& truth, const std::string& job, int attempt) {
  const Gang* gang = truth.gang(job, attempt);
  if (truth.jobs.at(job).defect == Defect::Hang)
    return {.attempt = attempt, .at = truth.now, .compute = 0, .busy = 0};
  if (gang == nullptr || !gang->trainsFrom) return {.attempt = attempt, .at = truth.now};
  return {.attempt = attempt,
          .at = truth.now,
          .step = static_cast<std::int64_t>(gang->step),
          .stepsPerSecond = stepsPerSecond(gang->attempt.placement),
          .compute = 0.4,
          .memory = 0.3};
}

}  // namespace trimtab::invariants
