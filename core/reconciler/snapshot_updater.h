// Keeps the Snapshot in step with the ClusterCache. It touches only the jobs and nodes that have changed, and
// makes due the pools and the jobs that those changes concern.
#pragma once

#include <set>

#include "core/reconciler/waker.h"

namespace trimtab::core {

class SnapshotUpdater {
 public:
  // Both must outlive the updater.
  SnapshotUpdater(ClusterCache& cluster, const Tuning& tuning) : cluster_(cluster), tuning_(tuning) {}

  // Takes in all of the cache's changes. The other functions require that the cache is not Stale since.
  void update(Time now);

  // Adds what a job has just been promised, so that the next job finds that room gone. What the job gave up
  // stays taken until the next update, when the jobs that wait for it get their turn too.
  void jobDecided(JobEntry& entry, Time now);
  // Takes in whether the pool can still supply nodes, and the `nodes` that its batch is changing.
  void poolDecided(PoolEntry& entry, const std::vector<std::string>& nodes, Time now);

  Snapshot& snapshot() { return snapshot_; }
  Waker& waker() { return waker_; }
  const Waker& waker() const { return waker_; }

 private:
  // The Snapshot outlasts any edit that leaves these the same. The parts are a pool's UID, cluster and
  // geometry.
  using Layout = std::vector<std::tuple<std::string, std::string, PoolSnapshot::Geometry>>;

  PoolSnapshot& snapshotOf(const PoolEntry& entry) { return *snapshot_.pool(entry.pool.name); }
  bool resolvePools();
  void findContests();
  void flagContest(const NodeKey& key, const Node& node);
  PoolEntry* ownerOf(const std::string& cluster, const Node& node) const;
  bool isContested(const NodeKey& key) const;
  void updateJob(JobEntry& entry, bool mayDiffer);
  void updateNode(const NodeKey& key, bool poolsChanged = false);
  bool updatePool(PoolEntry& entry, Time now);
  void noteIdleRate(PoolEntry& entry, Time now);

  ClusterCache& cluster_;
  const Tuning& tuning_;
  Layout layout_;
  std::map<std::string, PoolEntry*> poolsByName_;
  std::vector<PoolEntry*> poolsByAge_;
  std::map<NodeKey, PoolEntry*> ownerByNode_;
  std::set<NodeKey> contestedNodes_;  // More than one pool selects each of these.
  Snapshot snapshot_;
  Waker waker_{cluster_, snapshot_, tuning_};
};

}  // namespace trimtab::core
