#include "core/capacity/placeholders.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "api/names.h"
#include "core/capacity/backoff.h"

namespace trimtab::core {
namespace {

// A batch cannot be called off, so a large gang gets its placeholders in several. They stop soon after its
// job goes.
constexpr std::size_t kMaxCreatedAtOnce = 64;

}  // namespace

void addPinned(CountByZone& wanted, const CountByZone& nodes, const planner::Pool& pool,
               const api::PoolStatus& status) {
  for (const auto& [zone, count] : nodes) {
    const std::string pin = zone.empty() && !pool.zones.empty() ? zoneToTry(pool.zones, status) : zone;
    wanted[pool.isSlice() ? "" : pin] += count;
  }
}

void setPlaceholders(PoolDecision& decision, const PoolContext& context, CountByZone wanted,
                     const std::vector<Placeholder>& existing, const api::Requests& requests) {
  SetPlaceholders changes;
  std::set kept(context.seen.endingPlaceholders.begin(), context.seen.endingPlaceholders.end());
  for (const Placeholder& pod : context.seen.placeholders) kept.insert(pod.name);
  for (const Placeholder& pod : existing) {
    int& left = wanted[pod.zone] > 0 ? wanted[pod.zone] : wanted[""];
    if (pod.spent || left == 0) {
      changes.remove.push_back(pod);
      // One that has a node takes a moment to go.
      if (!pod.bound) kept.erase(pod.name);
    } else {
      --left;
    }
  }
  // The names are predictable, so a watch that is behind cannot cause twice the pods.
  int index = 0;
  for (auto& [zone, missing] : wanted) {
    while (missing > 0 && changes.create.size() < kMaxCreatedAtOnce) {
      std::string name = fmt::format("{}-{}", api::stemOf(context.resource.meta), index++);
      if (kept.contains(name)) continue;
      changes.create.push_back({std::move(name), zone});
      --missing;
    }
  }
  if (!changes.create.empty() && context.seen.snapshot->pool().isCpu()) changes.requests = requests;
  if (changes != SetPlaceholders{}) decision.actions.emplace_back(std::move(changes));
}

bool heedRefusal(PoolDecision& decision, const PoolContext& context) {
  const PoolObservation& seen = context.seen;
  if (seen.autoscalerRefusal.empty() || seen.snapshot->shortfall().count() == 0) return false;
  // Flex-start is often out of stock, and a job that stays out of its queue for long only loses chances.
  if (seen.snapshot->pool().isFlexStart()) decision.record.history.requestTime.reset();
  decision.record.outstandingUntil.reset();
  backOff(decision, "the cluster autoscaler says: " + seen.autoscalerRefusal, context.tuning, context.now);
  return true;
}

}  // namespace trimtab::core
