// Grows and shrinks a node pool that Trimtab resizes.
#pragma once

#include "core/capacity/pool_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

// `cloud` must be a successful read of a node pool that has no autoscaler.
void scalePool(PoolDecision& decision, const PoolSnapshot& snapshot, const CloudView& cloud,
               const Tuning& tuning, Time now);

struct Removal {
  std::vector<std::string> remove;
  std::vector<std::string> uncordon;
};

// The watches may be behind, so a driver reads the nodes afresh just before it removes them. This says what
// to do when that read shows some of them `inUse`, by a workload or by an annotation against scale-down.
Removal recheckRemoval(const planner::Pool& pool, const RemoveNodes& action,
                       const std::set<std::string>& inUse);

}  // namespace trimtab::core
