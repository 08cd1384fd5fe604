// Finds what is left of jobs and pools that are gone. In a member cluster it also does the work of
// Kubernetes' own garbage collector, which cannot see the owners.
#pragma once

#include "core/reconciler/cluster_cache.h"

namespace trimtab::core {

class GarbageCollector {
 public:
  // Both must outlive the collector.
  GarbageCollector(ClusterCache& cache, const ReconcilerOptions& options)
      : cache_(cache), options_(options) {}

  Time nextDue() const;
  // Adds a batch for each cluster that is due. A cluster has at most one in flight.
  void collect(std::vector<Batch>& batches, Time now);
  // Returns false if the result is not of a CleanupBatch.
  bool complete(const BatchResult& result, Time now);

 private:
  Time dueAt(const ClusterState& cluster) const;
  void addPods(CleanupBatch& batch, ClusterState& cluster, Time now) const;
  bool isOrphaned(const Dependent& dependent, const std::string& cluster) const;

  ClusterCache& cache_;
  const ReconcilerOptions& options_;
  std::map<std::string, Time> restsUntil_;  // The key is a cluster.
};

}  // namespace trimtab::core
