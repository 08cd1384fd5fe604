// In a pool whose pods are unpinned, the scheduler puts a starting attempt's pods on any node that has room.
// They land on the right nodes because placeholders first fill the wrong ones, and then leave the right ones.
#pragma once

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

// After this long, an attempt's pods are let go whatever the placeholders have done.
inline constexpr Duration kTimeToLand = 1min;

// Whether every node that jobs should keep off has a placeholder, or an attempt that will stay for now.
bool spurnedNodesAreFilled(const PoolSnapshot& pool);
// Whether the pods that are meant for these nodes may be scheduled. It is true in any other kind of pool.
bool isClearToLand(const PoolSnapshot& pool, const std::vector<std::string>& nodeNames);

}  // namespace trimtab::core
