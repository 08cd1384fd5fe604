// In a pool whose pods are unpinned, the scheduler puts a starting attempt's pods on any node that has room.
// They land on the right nodes because placeholders first fill the wrong ones, and then leave the right ones.
#pragma once

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

inline constexpr Duration kUsualTimeToLand = 1min;
// After this long, an attempt's pods are let go whatever the placeholders have done. It is longer than usual
// while one of the pool's nodes is about to end.
Duration timeToLand(const PoolSnapshot& pool);
Duration longestTimeToLand(const planner::Pool& pool);

// A placeholder for CPUs has an anti-affinity to trainers. Up to Kubernetes 1.34, a pod that it has repelled
// is not tried again when it goes, but only after five minutes (kubernetes/kubernetes#134393).
inline bool placeholdersRepel(const planner::Pool& pool) {
  return pool.isCpu() && pool.traits.usesPlaceholders;
}
// Whether a starting attempt's pods must wait for the pool's placeholders to get out of their way.
inline bool hasGatedLanding(const planner::Pool& pool) {
  return pool.traits.unpinned || placeholdersRepel(pool);
}

// Whether every node that jobs should keep off has a placeholder, or an attempt that will stay for now.
bool spurnedNodesAreFilled(const PoolSnapshot& pool);
// Whether the pods that are meant for these nodes may be scheduled.
bool isClearToLand(const PoolSnapshot& pool, const std::vector<std::string>& nodeNames);

}  // namespace trimtab::core
