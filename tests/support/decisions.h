// Helps tests set up what a step sees, and read what it decides.
#pragma once

#include <variant>

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

template <class Action, class Decision>
const Action* actionIn(const Decision& decision) {
  for (const auto& action : decision.actions) {
    if (const auto* found = std::get_if<Action>(&action)) return found;
  }
  return nullptr;
}

inline void fill(PoolSnapshot& snapshot, const std::vector<NodeView>& nodes,
                 const std::vector<Allocation>& allocations) {
  for (const NodeView& node : nodes) snapshot.setNode(node);
  std::map<std::string, std::vector<Allocation>> byJob;
  for (const Allocation& each : allocations) {
    if (each.placement.pool == snapshot.pool().name) byJob[each.jobUid].push_back(each);
  }
  for (const auto& [uid, own] : byJob) snapshot.setAllocations(uid, share(own));
  snapshot.repack();
}

}  // namespace trimtab::core
