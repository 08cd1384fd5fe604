// The cluster as the watches have shown it. Each event is taken in at a cost that does not grow with the
// cluster. The cache notes what the event may have changed, and leaves the Snapshot to the next pass.
#pragma once

#include <algorithm>
#include <functional>
#include <set>

#include "core/reconciler/capacity_cache.h"
#include "core/reconciler/dependency_graph.h"
#include "core/reconciler/job_index.h"
#include "core/reconciler/kueue_cache.h"
#include "core/reconciler/listers.h"
#include "core/reconciler/options.h"
#include "core/reconciler/pod_index.h"
#include "core/reconciler/rate_limiter.h"

namespace trimtab::core {

// What has changed since the last pass.
struct Changes {
  Staleness staleness = Staleness::Stale;
  bool poolSet = true;          // A pool was added, edited or deleted, so everything must be rebuilt.
  bool allowances = false;      // A quota or a label changed, which may let a waiting job start.
  bool allJobs = false;         // A volume or a priority changed, which may alter any job's allocations.
  std::set<std::string> jobs;   // The UIDs of the jobs whose allocations may differ.
  std::set<std::string> nodes;  // The nodes whose object or pods differ.
  std::set<std::string> alteredNodes;  // Of those, the ones whose own object differs.

  void note(Staleness level) { staleness = std::max(staleness, level); }
  void notePoolSet() {
    poolSet = true;
    note(Staleness::Stale);
  }
};

class ClusterCache {
 public:
  // The options must outlive the cache.
  explicit ClusterCache(const ReconcilerOptions& options) : options_(options) {}

  void apply(Changed<JobPointer> change);
  void apply(Changed<PoolPointer> change);
  void apply(Changed<WatchedPod> change);
  void apply(Changed<Node> change);
  void apply(Listed<JobPointer> list);
  void apply(Listed<PoolPointer> list);
  void apply(Listed<WatchedPod> list);
  void apply(Listed<Node> list);
  void apply(MetricsRead read);
  void apply(CloudRead read);
  void apply(PricesRead read);
  void apply(const CapacityAdviceRead& read);
  // A starting attempt reads these at its timeouts, so they wake nothing.
  void apply(Changed<MountFailure> change) { listers_.apply(std::move(change)); }
  void apply(Listed<MountFailure> list) { listers_.apply(std::move(list)); }

  void apply(KueueDetected detected);
  void apply(Changed<Workload> change);
  void apply(Listed<Workload> list);
  void apply(CapacityApiDetected detected);
  // Takes a Changed or a Listed of any other object.
  template <template <class> class Update, class Object>
  void apply(Update<Object> update) {
    if constexpr (std::is_same_v<Object, ComputeClass> || std::is_same_v<Object, KarpenterNodePool> ||
                  std::is_same_v<Object, ProvisioningRequest>) {
      capacity_.apply(std::move(update));
      return capacityChanged();
    } else if constexpr (std::is_same_v<Object, LocalQueue> || std::is_same_v<Object, ClusterQueue> ||
                         std::is_same_v<Object, ResourceFlavor>) {
      kueue_.apply(std::move(update));
    } else {
      listers_.apply(std::move(update));
    }
    consultedChanged(std::is_same_v<Object, AutoscalerEvent>, std::is_same_v<Object, PriorityClass> ||
                                                                  std::is_same_v<Object, VolumeClaim> ||
                                                                  std::is_same_v<Object, Volume>);
  }

  // Takes in how the job's batch ended, adopts what anyone else wrote meanwhile, and queues the job.
  void endBatch(JobEntry& entry, const BatchResult& result, Time now);
  // Must be called before the job takes its `next` status. Until that is stored, the nodes that it gives up
  // are not removed and its quota stays promised, because a failed write would hand them back.
  void doubtReleases(JobEntry& entry, const api::JobStatus& next);
  // Whether a job's stored status may name the node, though the status that the Reconciler has does not.
  bool isInDoubt(const std::string& node) const { return nodesInDoubt_.contains(node); }

  JobIndex& jobs() { return jobs_; }
  const JobIndex& jobs() const { return jobs_; }
  const DependencyGraph& dependencies() const { return dependencies_; }
  // The key is the pool's UID.
  std::map<std::string, PoolEntry>& pools() { return pools_; }
  const std::map<std::string, PoolEntry>& pools() const { return pools_; }
  const std::map<std::string, Node>& nodes() const { return nodes_; }
  const Node* node(const std::string& name) const;
  int nodesDown() const { return nodesDown_; }
  const PodIndex& pods() const { return pods_; }
  const Listers& listers() const { return listers_; }
  const KueueCache& kueue() const { return kueue_; }
  const CapacityCache& capacity() const { return capacity_; }
  // Must follow every change to a job's status or spec.
  void reindex(JobEntry& entry, bool specChanged);
  Changes& changes() { return changes_; }
  const Changes& changes() const { return changes_; }

  // Unset until the first round of queries has returned, and empty if it succeeded.
  const std::optional<std::string>& metricsError() const { return metricsError_; }
  const planner::SkuPrices& prices() const { return prices_; }

  std::vector<Allocation> allocationsOf(const api::TrainingJob& job) const;
  // Returns the live attempt's placement if this pod belongs to it, and otherwise null.
  const api::Placement* placementOf(const PodInfo& pod) const;

  // Lists the pods whose job is gone, and that still carry Trimtab's finalizer or are still running.
  CleanupBatch orphanedPods(Time now);
  bool mayHaveOrphanedPods() const { return !mayBeOrphaned_.empty(); }

 private:
  void wake(const std::vector<std::string>& jobUids);
  void jobAdopted(JobEntry& entry);
  void doubtNode(JobEntry& entry, const std::string& name);
  void settleDoubts(JobEntry& entry);
  void removeJob(JobEntry& entry);
  void removePool(const std::string& uid);
  void podChanged(const api::NamespacedName& key, const PodInfo& pod);
  void capacityChanged();
  void consultedChanged(bool concernsPools, bool altersAllocations);

  const ReconcilerOptions& options_;
  JobIndex jobs_;
  DependencyGraph dependencies_{jobs_.queue()};
  std::map<std::string, PoolEntry> pools_;
  std::map<std::string, Node> nodes_;
  int nodesDown_ = 0;
  PodIndex pods_;
  Listers listers_;
  KueueCache kueue_;
  CapacityCache capacity_;
  std::optional<std::string> metricsError_;
  planner::SkuPrices prices_;
  std::map<api::NamespacedName, Time> mayBeOrphaned_;  // Each has the time of its first clean-up, or kNever.
  std::multiset<std::string> nodesInDoubt_;
  Changes changes_;
};

}  // namespace trimtab::core
