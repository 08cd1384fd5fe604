#include "lifecycle/autoscaler_steering.h"

#include <fmt/core.h>

#include "api/names.h"
#include "lifecycle/pool_scaling.h"

namespace trimtab::lifecycle {
namespace {

// How many placeholders each zone needs; "" is any zone.
using CountByZone = std::map<std::string, int>;

// Left to itself, an autoscaler spreads a gang over its zones.
CountByZone wantedBy(const PoolBook& book, const api::PoolStatus& status) {
  CountByZone wanted;
  const auto& zones = book.pool().zones;
  for (const auto* nodes : {&book.missing(), &book.gathered()}) {
    for (const auto& [zone, count] : *nodes) {
      const std::string pin = zone.empty() && !zones.empty() ? zoneToTry(zones, status) : zone;
      wanted[book.pool().isSlice() ? "" : pin] += count;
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
    while (missing > 0) {
      std::string name = fmt::format("{}-{}", api::stemOf(pool), index++);
      if (kept.contains(name)) continue;
      changes.create.push_back({std::move(name), zone});
      --missing;
    }
  }
  return changes;
}

}  // namespace

void steerAutoscaler(PoolDecision& decision, const api::Meta& pool, const PoolObservation& seen, bool active,
                     const Tuning& tuning, Time now) {
  const bool refused = active && !seen.autoscalerRefusal.empty() && seen.book->missingCount() > 0;
  if (refused) backOff(decision, "the cluster autoscaler says: " + seen.autoscalerRefusal, tuning, now);
  const CountByZone wanted = active && !refused ? wantedBy(*seen.book, decision.record) : CountByZone{};
  if (auto changes = changesFor(wanted, seen.placeholders, pool); changes != SetPlaceholders{})
    decision.actions.emplace_back(std::move(changes));
}

}  // namespace trimtab::lifecycle
