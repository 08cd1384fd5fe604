#include "core/lifecycle/hang_watch.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/lifecycle/step_watch.h"

namespace trimtab::core {
namespace {

using api::condition::kStalled;

// Without spec.stallTimeout, a stall is reported after this long, which is more than most evaluations take.
constexpr Duration kReportedStall = 30min;
// Nothing shows whether an init container is working, so it gets far longer than any download should take.
constexpr Duration kMaxInitTime = 12h;
// A job is halted once it has missed this many steps, so that one slow step does not count.
constexpr double kStepsUntilHalted = 3;
// The step must also have stood still for this many query intervals, as one scrape may simply be late.
constexpr int kIntervalsUntilHalted = 2;
// Chips that have work for less than this share of the time are idle.
constexpr double kIdle = 0.01;

void report(ReconcileContext& context, const api::Attempt& attempt, const char* reason,
            const std::string& message) {
  if (context.setCondition(kStalled, true, reason, message))
    context.warn(kStalled,
                 fmt::format("{} an attempt that costs {}: {}", context.stall ? "Stopping" : "Keeping",
                             formatRate(attempt.placement.hourly), message));
}

// Loading and compiling show no progress either, so they do not count.
Duration stillFor(const ReconcileContext& context, const api::Attempt& attempt, Time since, Time until) {
  if (attempt.trainingTime) return until - since;
  return until -
         std::max(since, *attempt.runningTime + planner::startupOf(context.job, context.tuning.assumptions));
}

// A trainer may log only now and then, and a runtime holds back a progress bar until it fills a buffer. So
// unless the chips are idle, a step from the log is overdue only once the log is silent for longer than
// usual.
Time overdueSince(const ReconcileContext& context, const api::Attempt& attempt, const MetricsSample& sample) {
  constexpr int kCadencesForgiven = 2;
  if (!sample.log || (!context.spec.cpu && areIdle(sample.busy, sample.compute))) return *attempt.advanceTime;
  if (!sample.log->cadence) return sample.at;
  return std::max(*attempt.advanceTime, sample.log->lastOutput) + kCadencesForgiven * *sample.log->cadence;
}

void judge(ReconcileContext& context, const api::Attempt& attempt, Duration still, const char* reason,
           std::string message) {
  if (still < context.spec.stallTimeout.value_or(kReportedStall))
    return api::removeCondition(context.status.conditions, kStalled);
  context.scheduling.halted = true;
  if (context.spec.stallTimeout) {
    context.stall = message;
  } else {
    message += "; set spec.stallTimeout to have such an attempt restarted";
  }
  report(context, attempt, reason, message);
}

}  // namespace

bool areIdle(std::optional<double> busy, std::optional<double> compute) {
  return busy && *busy < kIdle && compute < kIdle;
}

void watchStandingStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  attempt.quietTime.reset();
  const Duration still = stillFor(context, attempt, overdueSince(context, attempt, sample), sample.at);
  const double speed = context.status.progress.stepsPerSecond.value_or(0);
  context.scheduling.halted = attempt.trainingTime &&
                              still >= kIntervalsUntilHalted * context.tuning.profileInterval &&
                              inSeconds(still) * speed >= kStepsUntilHalted;
  judge(
      context, attempt, still, "StepNotAdvancing",
      fmt::format("{} has stood at {} for {}{}", stepName(context), *sample.step,
                  formatDuration(sample.log ? sample.at - *attempt.advanceTime : still),
                  sample.compute ? fmt::format(", at {:.0f}% tensor activity", *sample.compute * 100) : ""));
}

// A sample with no readings at all may be Prometheus's fault, so it is no evidence. Nor is a log that cannot
// be read. A job that may run on CPUs need not use its chips.
void watchMissingStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample) {
  const bool hadGauge = context.status.progress.signal == api::StepSignal::Gauge;
  const bool idle = !context.spec.cpu && areIdle(sample.busy, sample.compute);
  // If scraping has broken, only the attempt that it broke under is lost.
  const bool gaugeMissing =
      hadGauge && (sample.compute || sample.busy) &&
      (attempt.advanceTime || (!context.spec.cpu && sample.compute && *sample.compute < kIdle));
  if (!idle && !gaugeMissing) {
    attempt.quietTime.reset();
    if (sample.compute || sample.busy) api::removeCondition(context.status.conditions, kStalled);
    return;
  }
  attempt.quietTime = attempt.quietTime.value_or(sample.at);
  context.scheduling.halted = true;
  const Duration still = stillFor(context, attempt, *attempt.quietTime, sample.at);
  judge(context, attempt, still, hadGauge ? "GaugeMissing" : "ChipsIdle",
        hadGauge ? fmt::format("the trainer has not served {} for {}", context.spec.progress.metric,
                               formatDuration(still))
                 : fmt::format("the trainer reports no steps, and its chips have been idle for {}",
                               formatDuration(still)));
}

std::optional<Outcome> watchInitContainers(ReconcileContext& context, const api::Attempt& attempt,
                                           const std::vector<PodView>& pods) {
  const auto pod = std::ranges::find(pods, true, &PodView::initializing);
  if (pod == pods.end() || !context.reached(attempt.startTime + kReportedStall)) return std::nullopt;
  const std::string message = fmt::format("the init containers of pod {} are still running after {}",
                                          pod->name, formatDuration(context.now - attempt.startTime));
  if (context.reached(attempt.startTime + kMaxInitTime))
    return Outcome{api::AttemptEnd::Stalled, api::Cause::Stalled, message};
  report(context, attempt, "Initializing",
         fmt::format("{}, and are stopped after {}", message, formatDuration(kMaxInitTime)));
  return std::nullopt;
}

}  // namespace trimtab::core
