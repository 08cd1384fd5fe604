// In a pool whose pods are unpinned, the scheduler puts a starting attempt's pods on any node that has room.
// They land on the right nodes because placeholders first fill the wrong ones, and then leave the right ones.
#pragma once

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

// After this long, an attempt's pods are let go whatever the placeholders have done.
inline constexpr Duration kTimeToLand = 1min;
// They wait this much longer while one of the pool's nodes is about to end.
Duration extraTimeToLand(const PoolSnapshot& pool);

// A placeholder for CPUs has an anti-affinity to trainers. Up to Kubernetes 1.34, a pod that it has repelled
// is not tried again when it goes, but only after five minutes (kubernetes/kubernetes#134393).
inline bool placeholdersRepel(const planner::Pool& pool) {
  return pool.isCpu() && pool.traits.usesPlaceholders;
}
// Whether a starting attempt's pods must wait for the pool's placeholders to get out of their way.
inline bool hasGatedLanding(const planner::Pool& pool) {
  return pool.traits.unpinned || placeholdersRepel(pool);
}

// Whether the node's maintenance, or the end of its run, is so near that jobs must leave it.
bool isAboutToEnd(const PoolSnapshot& pool, const std::string& node);
// Whether every node that jobs should keep off has a placeholder, or an attempt that will stay for now.
bool spurnedNodesAreFilled(const PoolSnapshot& pool);
// Whether the pods that are meant for these nodes may be scheduled.
bool isClearToLand(const PoolSnapshot& pool, const std::vector<std::string>& nodeNames);

}  // namespace trimtab::core
