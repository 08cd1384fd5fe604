#include "core/lifecycle/accounts.h"

#include <algorithm>
#include <cmath>

#include "core/lifecycle/outcome.h"
#include "core/planner/model_size.h"

namespace trimtab::core {
namespace {

// Chips that the reservation shares with the live attempt are paid for once.
HourlyRate heldRate(const api::JobStatus& status) {
  const api::Attempt* live = status.live();
  HourlyRate rate;
  if (live != nullptr && live->placement.nodes > 0)
    rate = live->placement.hourly * (static_cast<double>(live->nodeNames.size()) / live->placement.nodes);
  if (!status.reservation) return rate;
  const api::Placement& next = status.reservation->placement;
  for (const std::string& name : status.reservation->nodeNames) {
    const bool own = live != nullptr && live->isOn(next.cluster, name);
    const int more = std::max(0, next.chipsPerPod() - (own ? live->placement.chipsPerPod() : 0));
    rate += next.hourly * (static_cast<double>(more) / next.heldChips());
  }
  return rate;
}

void deriveRates(const api::JobSpec& spec, const planner::Candidate& course, api::Progress& progress) {
  const auto speed = course.speed.stepsPerSecond;
  const auto operations = planner::operationsPerStep(spec);
  progress.tokensPerSecond = progress.mfu = std::nullopt;
  if (speed && spec.work.tokensPerStep)
    progress.tokensPerSecond = *speed * static_cast<double>(*spec.work.tokensPerStep);
  if (speed && operations && course.speed.tried &&
      planner::findChip(course.placement.accelerator) != nullptr) {
    progress.mfu = *speed * *operations /
                   planner::peakThroughput({course.placement.accelerator, course.placement.chips});
  }
}

void project(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  if (status.live() == nullptr && !status.reservation) return;
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* course =
      status.reservation ? ranking.find(status.reservation->placement) : nullptr;
  if (ranking.staying) course = &*ranking.staying;
  if (course == nullptr) return;

  status.cost.baseline = ranking.baseline;
  status.progress.stepsPerSecond = course->speed.stepsPerSecond;
  status.progress.source = course->speed.source;
  deriveRates(context.spec, *course, status.progress);
  if (course->speed.source == api::SpeedSource::Unknown) return;
  status.progress.eta = std::chrono::floor<std::chrono::seconds>(context.now + course->time);
  status.cost.projected = status.cost.meter.settled + course->charge();
}

void deriveUnitCosts(const api::TrainingJob& job, api::Cost& cost) {
  const api::Work& work = job.spec.work;
  if (!cost.projected || !job.steps()) return;
  const auto perSteps = [&](double steps) {
    return *cost.projected * (steps / static_cast<double>(*job.steps()));
  };
  if (work.stepsPerEpoch) cost.perEpoch = perSteps(static_cast<double>(*work.stepsPerEpoch));
  if (work.tokensPerStep) cost.perMillionTokens = perSteps(1e6 / static_cast<double>(*work.tokensPerStep));
}

// Until the next attempt shows where it resumes, a whole checkpoint interval is taken as lost.
void forgetUnsavedSteps(ReconcileContext& context, const api::Attempt& attempt) {
  api::Progress& progress = context.status.progress;
  if (!attempt.endStep || !attempt.firstStep || !progress.stepsPerSecond || !context.job.steps()) return;
  const auto unsaved = std::llround(*progress.stepsPerSecond * inSeconds(context.spec.checkpoint->interval));
  progress.step = std::max<std::int64_t>(*attempt.endStep - unsaved,
                                         std::min(attempt.startStep.value_or(0), *attempt.firstStep));
  progress.done = static_cast<double>(*progress.step) / static_cast<double>(*context.job.steps());
}

// The last steps come after the last reading. But a trainer may also stop early, or not have been told of the
// steps that an edit added.
bool mayHaveDoneAllSteps(const ReconcileContext& context, const api::Attempt& attempt) {
  constexpr double kMargin = 2;
  const auto steps = context.job.steps();
  if (!steps || !attempt.endStep || attempt.endStep == attempt.startStep) return false;
  const auto speed = context.status.progress.stepsPerSecond;
  if (!speed || !attempt.advanceTime || context.status.progress.source != api::SpeedSource::Measured)
    return true;
  const Duration unseen = *attempt.endTime - *attempt.advanceTime + context.tuning.profileInterval;
  return static_cast<double>(*steps - *attempt.endStep) <= kMargin * *speed * inSeconds(unseen);
}

}  // namespace

HourlyRate currentRateOf(const api::Placement& placement, const Snapshot& snapshot) {
  HourlyRate rate;
  for (const std::string& name : placement.pools()) {
    const PoolSnapshot* pool = snapshot.pool(name);
    if (pool == nullptr || !pool->pool().price) return placement.hourly;
    rate += pool->pool().rateFor(placement.heldChips() / placement.slices());
  }
  return rate;
}

void advanceProgress(ReconcileContext& context) {
  api::Progress& progress = context.status.progress;
  const api::Attempt* live = context.status.live();
  if (context.job.steps() && progress.step) {
    progress.done = static_cast<double>(*progress.step) / static_cast<double>(*context.job.steps());
  } else if (live != nullptr && live->runningTime && !live->end) {
    const Duration ran =
        context.now - std::max(*live->runningTime, progress.updateTime.value_or(context.now));
    if (const auto& staying = context.rank().staying)
      progress.done += staying->speed.pace * std::max(0.0, inSeconds(ran));
    context.rankAgain();
  }
  if (live != nullptr) progress.updateTime = context.now;
}

void closeAccounts(ReconcileContext& context, api::Attempt& attempt, Time endTime) {
  api::JobStatus& status = context.status;
  attempt.cost += status.cost.meter.at(endTime) - status.cost.meter.settled;
  attempt.endTime = std::max(endTime, attempt.startTime);
  if (*attempt.endTime < context.now) attempt.releaseTime = context.now;
  status.cost.meter.changeRate(heldRate(status), endTime);
  status.progress.eta.reset();

  if (attempt.end == api::AttemptEnd::Finished) {
    status.progress.done = 1;
    if (mayHaveDoneAllSteps(context, attempt)) status.progress.step = attempt.endStep = context.job.steps();
    status.cost.projected = status.cost.meter.settled;
  } else if (!context.spec.checkpoint) {
    status.progress.done = 0;
    status.progress.step.reset();
  } else if (!savedAtItsEnd(attempt)) {
    forgetUnsavedSteps(context, attempt);
  }
}

void settleAccounts(ReconcileContext& context) {
  api::JobStatus& status = context.status;
  Meter& meter = status.cost.meter;
  if (!status.attempts.empty()) status.attempts.back().cost += meter.at(context.now) - meter.settled;
  if (api::Attempt* live = status.live())
    live->placement.hourly = currentRateOf(live->placement, context.snapshot);
  meter.changeRate(heldRate(status), context.now);
  if (meter.rate > HourlyRate{}) context.decision.wakeBy(context.now + context.tuning.statusInterval);

  project(context);
  deriveUnitCosts(context.job, status.cost);
}

}  // namespace trimtab::core
