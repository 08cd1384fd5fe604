// Keeps a job's spend within goal.budgetUSD.
#include <fmt/core.h>

#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

// Beyond the grace period, for the stop to reach the pods and their end to be seen.
constexpr Duration kStopDelay = 5s;

Duration timeToStop(const api::JobSpec& spec) { return gracePeriod(spec) + kStopDelay; }
Duration timeBought(Money money, HourlyRate rate) { return fromSeconds(money.usd() / rate.usd() * 3600); }

}  // namespace

bool mustStopForBudget(JobTurn& turn) {
  const auto budget = turn.spec.goal.budget;
  const Meter& meter = turn.status.cost.meter;
  if (!budget || meter.rate == HourlyRate{}) return false;
  return turn.reached(turn.now + timeBought(*budget - meter.at(turn.now), meter.rate) -
                      timeToStop(turn.spec));
}

std::optional<std::string> budgetObjection(const JobTurn& turn, const api::Placement& placement) {
  const auto budget = turn.spec.goal.budget;
  if (!budget) return std::nullopt;
  // An attempt that could do no more than start and stop would only waste what is left.
  const api::Attempt* live = turn.status.live();
  const Money needed =
      placement.hourly * (planner::startupOf(turn.job, turn.tuning.assumptions) + 2 * timeToStop(turn.spec)) +
      (live != nullptr ? (live->placement.hourly + placement.hourly) * timeToStop(turn.spec) : Money{});
  const Money spent = turn.status.cost.meter.at(turn.now);
  if (spent + needed <= *budget) return std::nullopt;
  return fmt::format("{} of spec.goal.budgetUSD {} is spent, and starting on {} needs {}; raise it to go on",
                     formatMoney(spent), formatMoney(*budget), describe(placement), formatMoney(needed));
}

std::optional<Duration> attemptLimit(const api::TrainingJob& job) {
  const api::Attempt* live = job.status.live();
  if (live == nullptr || !job.spec.goal.budget || live->placement.hourly == HourlyRate{}) return std::nullopt;
  const Money left = *job.spec.goal.budget - (job.status.cost.meter.settled - live->cost);
  return std::max<Duration>(1s, timeBought(left, live->placement.hourly) - gracePeriod(job.spec));
}

}  // namespace trimtab::lifecycle
