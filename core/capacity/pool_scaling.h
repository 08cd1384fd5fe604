// Grows and shrinks a node pool that Trimtab resizes.
#pragma once

#include <set>

#include "core/capacity/pool_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

// `cloud` must be a successful read of a node pool that has no autoscaler.
void scalePool(PoolDecision& decision, const PoolSnapshot& snapshot, const CloudView& cloud,
               const Tuning& tuning, Time now);

// A node may be used while the cloud cannot be read, and its idle time must then count from the end of that
// use.
void forgetUsedNodes(api::PoolStatus& status, const PoolSnapshot& snapshot);

struct Removal {
  std::vector<std::string> remove;
  std::vector<std::string> uncordon;
};

// The watches may be behind, so a driver reads the nodes afresh just before it removes them. This says what
// to do when that read shows some of them `inUse`, by a workload or by an annotation against scale-down.
Removal recheckRemoval(const planner::Pool& pool, const RemoveNodes& action,
                       const std::set<std::string>& inUse);

}  // namespace trimtab::core
