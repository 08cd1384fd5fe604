#include "lifecycle/autoscaler_steering.h"

#include "lifecycle/pool_scaling.h"

namespace trimtab::lifecycle {
namespace {

// Left to itself, an autoscaler spreads a gang over its zones.
SetPlaceholders wantedBy(const PoolBook& book, const api::PoolStatus& status) {
  SetPlaceholders wanted;
  const auto& zones = book.pool().zones;
  for (const auto* nodes : {&book.missing(), &book.gathered()}) {
    for (const auto& [zone, count] : *nodes) {
      wanted.count += count;
      const std::string pin = zone.empty() && !zones.empty() ? zoneToTry(zones, status) : zone;
      if (!pin.empty() && !book.pool().isSlice()) wanted.pinned[pin] += count;
    }
  }
  return wanted;
}

bool isMet(const SetPlaceholders& wanted, const PoolObservation& seen) {
  const auto& there = seen.placeholdersByZone;
  return wanted.count == seen.placeholders && seen.spentPlaceholders == 0 &&
         (!there || std::ranges::all_of(wanted.pinned, [&](const auto& pin) {
           return there->contains(pin.first) && there->at(pin.first) >= pin.second;
         }));
}

}  // namespace

void steerAutoscaler(PoolDecision& decision, const PoolObservation& seen, bool active, const Tuning& tuning,
                     Time now) {
  const bool refused = active && !seen.autoscalerRefusal.empty() && seen.book->missingCount() > 0;
  if (refused) backOff(decision, "the cluster autoscaler says: " + seen.autoscalerRefusal, tuning, now);
  const SetPlaceholders wanted =
      active && !refused ? wantedBy(*seen.book, decision.record) : SetPlaceholders{};
  if (!isMet(wanted, seen)) decision.actions.emplace_back(wanted);
}

}  // namespace trimtab::lifecycle
