#include "core/lifecycle/budget.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/state/grace_period.h"

namespace trimtab::core {
namespace {

Duration timeBought(Money money, HourlyRate rate) { return fromSeconds(money.usd() / rate.usd() * 3600); }

}  // namespace

bool mustStopForBudget(ReconcileContext& context) {
  const auto budget = context.spec.goal.budget;
  const Meter& meter = context.status.cost.meter;
  if (!budget || meter.rate == HourlyRate{}) return false;
  return context.reached(context.now + timeBought(*budget - meter.at(context.now), meter.rate) -
                         timeToStop(context.spec, *context.status.live()));
}

std::optional<Duration> attemptLimit(const api::TrainingJob& job) {
  const api::Attempt* live = job.status.live();
  if (live == nullptr || !job.spec.goal.budget || live->placement.hourly == HourlyRate{}) return std::nullopt;
  const Money left = *job.spec.goal.budget - (job.status.cost.meter.settled - live->cost);
  return std::max<Duration>(1s, timeBought(left, live->placement.hourly) - gracePeriod(job.spec, *live));
}

}  // namespace trimtab::core
