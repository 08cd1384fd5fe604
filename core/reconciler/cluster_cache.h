// The jobs, the pools and every cluster, as the watches have shown them. Each event is taken in at a cost
// that does not grow with the cluster. The cache notes what the event may have changed, and leaves the
// Snapshot to the next pass.
#pragma once

#include <algorithm>
#include <functional>
#include <set>

#include "core/reconciler/cluster_state.h"
#include "core/reconciler/dependency_graph.h"
#include "core/reconciler/job_index.h"
#include "core/reconciler/options.h"
#include "core/reconciler/rate_limiter.h"

namespace trimtab::core {

// What has changed since the last pass.
struct Changes {
  Staleness staleness = Staleness::Stale;
  bool poolSet = true;             // A pool was added, edited or deleted, so everything must be rebuilt.
  bool allowances = false;         // A quota or a label changed, which may let a waiting job start.
  bool released = false;           // Another job may have freed some quota, some budget or its name.
  bool allJobs = false;            // A volume or a priority changed, which may alter any job's allocations.
  std::set<std::string> jobs;      // The UIDs of the jobs whose allocations may differ.
  std::set<NodeKey> nodes;         // The nodes whose object or pods differ.
  std::set<NodeKey> alteredNodes;  // Of those, the ones whose own object differs.

  void note(Staleness level) { staleness = std::max(staleness, level); }
  void notePoolSet() {
    poolSet = true;
    note(Staleness::Stale);
  }
};

class ClusterCache {
 public:
  using Clusters = std::map<std::string, ClusterState, std::less<>>;

  // The options must outlive the cache.
  explicit ClusterCache(const ReconcilerOptions& options);

  // These are about Trimtab's own resources, which only the local cluster has.
  void apply(Changed<JobPointer> change);
  void apply(Changed<PoolPointer> change);
  void apply(Listed<JobPointer> list);
  void apply(Listed<PoolPointer> list);
  void apply(CloudRead read);
  void apply(PricesRead read);
  void apply(const CapacityAdviceRead& read);

  void apply(ClusterState& cluster, ClusterLink link);
  void apply(ClusterState& cluster, Changed<WatchedPod> change);
  void apply(ClusterState& cluster, Changed<Node> change);
  void apply(ClusterState& cluster, Changed<Dependent> change);
  void apply(ClusterState& cluster, Listed<WatchedPod> list);
  void apply(ClusterState& cluster, Listed<Node> list);
  void apply(ClusterState& cluster, DependentsListed list);
  void apply(ClusterState& cluster, MetricsRead read);
  // A starting attempt reads these at its timeouts, so they wake nothing.
  static void apply(ClusterState& cluster, Changed<MountFailure> change) {
    cluster.listers.apply(std::move(change));
  }
  static void apply(ClusterState& cluster, Listed<MountFailure> list) {
    cluster.listers.apply(std::move(list));
  }

  void apply(ClusterState& cluster, KueueDetected detected);
  void apply(ClusterState& cluster, Changed<Workload> change);
  void apply(ClusterState& cluster, Listed<Workload> list);
  void apply(ClusterState& cluster, CapacityApiDetected detected);
  // Takes a Changed or a Listed of any other object.
  template <template <class> class Update, class Object>
  void apply(ClusterState& cluster, Update<Object> update) {
    if constexpr (std::is_same_v<Object, ComputeClass> || std::is_same_v<Object, KarpenterNodePool> ||
                  std::is_same_v<Object, ProvisioningRequest>) {
      cluster.capacity.apply(std::move(update));
      return capacityChanged(cluster);
    } else if constexpr (std::is_same_v<Object, LocalQueue> || std::is_same_v<Object, ClusterQueue> ||
                         std::is_same_v<Object, ResourceFlavor>) {
      cluster.kueue.apply(std::move(update));
    } else {
      cluster.listers.apply(std::move(update));
    }
    consultedChanged(cluster, std::is_same_v<Object, AutoscalerEvent>,
                     std::is_same_v<Object, PriorityClass> || std::is_same_v<Object, VolumeClaim> ||
                         std::is_same_v<Object, Volume>);
  }

  // Takes in how the job's batch ended, adopts what anyone else wrote meanwhile, and queues the job.
  void endBatch(JobEntry& entry, const BatchResult& result, Time now);
  // Must be called before the job takes its `next` status. Until that is stored, the nodes that it gives up
  // are not removed and its quota stays promised, because a failed write would hand them back.
  void doubtReleases(JobEntry& entry, const api::JobStatus& next);
  // Whether a job's stored status may name the node, though the status that the Reconciler has does not.
  bool isInDoubt(const NodeKey& node) const { return nodesInDoubt_.contains(node); }

  JobIndex& jobs() { return jobs_; }
  const JobIndex& jobs() const { return jobs_; }
  const DependencyGraph& dependencies() const { return dependencies_; }
  // The key is the pool's UID.
  std::map<std::string, PoolEntry>& pools() { return pools_; }
  const std::map<std::string, PoolEntry>& pools() const { return pools_; }
  // These are the local cluster and every member.
  Clusters& clusters() { return clusters_; }
  const Clusters& clusters() const { return clusters_; }
  // Any name will do. One that is no member's is empty, and has a link that says so.
  const ClusterState& in(std::string_view cluster) const;
  // A job's priority, its namespace's labels and its profile history come from the local cluster.
  const Listers& listers() const { return local_.listers; }
  // Must follow every change to a job's status or spec.
  void reindex(JobEntry& entry, bool specChanged);
  Changes& changes() { return changes_; }
  const Changes& changes() const { return changes_; }

  const planner::SkuPrices& prices() const { return prices_; }

  std::vector<Allocation> allocationsOf(const api::TrainingJob& job) const;
  // Returns the live attempt's placement if this pod of the cluster belongs to it, and otherwise null.
  const api::Placement* placementOf(const ClusterState& cluster, const PodInfo& pod) const;

 private:
  void wake(const std::vector<std::string>& jobUids);
  void jobAdopted(JobEntry& entry);
  void doubtNode(JobEntry& entry, const NodeKey& node);
  void settleDoubts(JobEntry& entry);
  void removeJob(JobEntry& entry);
  void removePool(const std::string& uid);
  void ownerChanged();
  void podChanged(ClusterState& cluster, const api::NamespacedName& key, const PodInfo& pod);
  void capacityChanged(const ClusterState& cluster);
  void consultedChanged(const ClusterState& cluster, bool concernsPools, bool altersAllocations);

  const ReconcilerOptions& options_;
  JobIndex jobs_{options_.tuning.maxOvertaking()};
  DependencyGraph dependencies_{jobs_.queue()};
  std::map<std::string, PoolEntry> pools_;
  Clusters clusters_;
  ClusterState& local_ = clusters_[std::string(api::kLocalCluster)];
  planner::SkuPrices prices_;
  std::multiset<NodeKey> nodesInDoubt_;
  Changes changes_;
};

}  // namespace trimtab::core
