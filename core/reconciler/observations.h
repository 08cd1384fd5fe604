// Gathers from the ClusterCache what one job's or one pool's step needs to know. An observation points into
// the cache, and is valid until the next event.
#pragma once

#include "core/reconciler/cluster_cache.h"

namespace trimtab::core {

// The node as this pool sees it, with what its other pods take.
NodeView observeNode(const ClusterCache& cache, const Node& node, const PoolEntry& entry);

JobObservation observeJob(const ClusterCache& cache, const JobEntry& entry);

// Requires that no batch of the pool is in flight. It drops the jobs that the pool has learned all it can
// from.
PoolObservation observePool(const ClusterCache& cache, PoolEntry& entry, const PoolSnapshot& snapshot,
                            const ReconcilerOptions& options);

}  // namespace trimtab::core
