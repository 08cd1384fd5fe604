#include "core/capacity/autoscaler_provider.h"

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

// How many placeholders each zone needs; "" is any zone.
using CountByZone = std::map<std::string, int>;

// Left to itself, an autoscaler spreads a gang over its zones.
CountByZone wantedBy(const PoolSnapshot& snapshot, const api::PoolStatus& status) {
  CountByZone wanted;
  const auto& zones = snapshot.pool().zones;
  for (const auto* nodes : {&snapshot.shortfall().missing, &snapshot.shortfall().gathered}) {
    for (const auto& [zone, count] : *nodes) {
      const std::string pin = zone.empty() && !zones.empty() ? zoneToTry(zones, status) : zone;
      wanted[snapshot.pool().isSlice() ? "" : pin] += count;
    }
  }
  return wanted;
}

SetPlaceholders changesFor(CountByZone wanted, std::vector<Placeholder> existing, const api::Meta& pool) {
  SetPlaceholders changes;
  // Those that have a node are given up first, since a job is about to need it.
  std::ranges::sort(existing, {}, [](const Placeholder& each) { return std::tie(each.bound, each.name); });
  std::set<std::string> kept;
  for (const Placeholder& pod : existing) {
    int& left = wanted[pod.zone] > 0 ? wanted[pod.zone] : wanted[""];
    if (pod.spent || left == 0) {
      changes.remove.push_back(pod);
    } else {
      kept.insert(pod.name);
      --left;
    }
  }
  // The names are predictable, so a watch that is behind cannot cause twice the pods.
  int index = 0;
  for (auto& [zone, missing] : wanted) {
    while (missing > 0 && changes.create.size() < kMaxCreatedAtOnce) {
      std::string name = fmt::format("{}-{}", api::stemOf(pool), index++);
      if (kept.contains(name)) continue;
      changes.create.push_back({std::move(name), zone});
      --missing;
    }
  }
  return changes;
}

void setPlaceholders(PoolDecision& decision, const PoolContext& context, CountByZone wanted) {
  SetPlaceholders changes = changesFor(std::move(wanted), context.seen.placeholders, context.resource.meta);
  if (!changes.create.empty() && context.seen.snapshot->pool().isCpu())
    changes.requests = context.seen.snapshot->shortfall().largest;
  if (changes != SetPlaceholders{}) decision.actions.emplace_back(std::move(changes));
}

}  // namespace

void AutoscalerProvider::advance(PoolDecision& decision, const PoolContext& context) const {
  const PoolObservation& seen = context.seen;
  if (seen.autoscalerRefusal.empty() || seen.snapshot->shortfall().count() == 0)
    return setPlaceholders(decision, context, wantedBy(*seen.snapshot, decision.record));
  backOff(decision, "the cluster autoscaler says: " + seen.autoscalerRefusal, context.tuning, context.now);
  standDown(decision, context);
}

void AutoscalerProvider::standDown(PoolDecision& decision, const PoolContext& context) const {
  setPlaceholders(decision, context, {});
}

}  // namespace trimtab::core
