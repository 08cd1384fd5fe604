#include "core/capacity/pool_history.h"

#include <algorithm>
#include <cmath>

#include "core/planner/stock.h"

namespace trimtab::core {
namespace {

// Old evidence fades at this rate, so that a pool which was bad yesterday is tried again.
constexpr Duration kHalfLife = 24h;
// An idle pool's history is faded this often, which is rare enough to cost few writes.
constexpr Duration kRestingUpdate = 1h;
// Below this, the history no longer affects any estimate, so it is left alone.
constexpr double kForgotten = 0.01;
// Boot times vary, so one boot moves the estimate only part of the way.
constexpr double kNewBootWeight = 0.3;

// Returns whether nodes have come.
bool learnBoot(api::PoolHistory& history, const api::PoolStatus& before, const PoolSnapshot& snapshot,
               Time now) {
  if (snapshot.shortfall().count() > 0) {
    history.requestTime = history.requestTime.value_or(now);
    return false;
  }
  // The wait may also have ended because the job left, or another gave up its nodes.
  const bool granted = history.requestTime && snapshot.supply().shortage.empty() &&
                       std::ssize(snapshot.nodes()) > before.nodes;
  if (granted) {
    const double took = inSeconds(now - *history.requestTime);
    history.bootSeconds = std::lerp(history.bootSeconds.value_or(took), took, kNewBootWeight);
  }
  history.requestTime.reset();
  return granted;
}

void addTimeSinceUpdate(api::PoolHistory& history, const api::PoolStatus& before, bool spot, Time now) {
  const Time since = std::min(now, history.updateTime.value_or(now));
  const double kept = std::exp2(-inHours(now - since) / inHours(kHalfLife));
  for (double* sum :
       {&history.runHours, &history.preemptions, &history.inStockHours, &history.outOfStockHours})
    *sum *= kept;
  history.runHours += std::max<double>(history.exposure, history.attempts) * inHours(now - since);
  if (before.backoff && before.backoff->until > since) {
    history.outOfStockHours += inHours(std::min(now, before.backoff->until) - since);
  } else if (spot && history.attempts > 0) {
    history.inStockHours += inHours(now - since);
  }
  history.updateTime = now;
}

}  // namespace

void learnFromPool(PoolDecision& decision, const api::PoolStatus& before, const PoolObservation& seen,
                   Time now) {
  api::PoolHistory& history = decision.record.history;
  const bool spot = seen.snapshot->pool().spec.capacity == api::Capacity::Spot;
  const bool granted = learnBoot(history, before, *seen.snapshot, now);
  history.advice = spot ? seen.advice : std::nullopt;

  const Time counted = history.preemptionTime.value_or(Time{});
  const auto fresh = std::ranges::count_if(seen.preemptions, [&](Time time) { return time > counted; });
  const bool eventful = granted || fresh > 0 || history.attempts > 0 || seen.snapshot->attempts() > 0 ||
                        before.backoff || decision.record.backoff;
  const bool remembers =
      history.runHours + history.preemptions + history.inStockHours + history.outOfStockHours > kForgotten;
  if (!eventful && !(remembers && decision.reached(history.updateTime.value_or(now) + kRestingUpdate, now)))
    return;

  addTimeSinceUpdate(history, before, spot, now);
  // Other nodes stay when their pool sells out, so only the answers to requests show its stock.
  if (!spot && granted) history.inStockHours += planner::kHoursPerLook;
  if (!spot && decision.record.backoff && !before.backoff) history.outOfStockHours += planner::kHoursPerLook;
  history.exposure = seen.snapshot->exposure();
  history.attempts = seen.snapshot->attempts();
  history.preemptions += static_cast<double>(fresh);
  if (fresh > 0) history.preemptionTime = std::ranges::max(seen.preemptions);
  decision.wakeBy(now + kRestingUpdate);
}

}  // namespace trimtab::core
