// Grows and shrinks a node pool that Trimtab resizes.
#pragma once

#include <set>

#include "core/capacity/provider.h"

namespace trimtab::core {

// The context must have a successful read of a node pool that has no autoscaler.
void scalePool(PoolDecision& decision, const PoolContext& context);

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
