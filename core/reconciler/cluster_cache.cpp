#include "core/reconciler/cluster_cache.h"

#include <algorithm>
#include <functional>

#include "api/names.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

// Returns the keys of `known` that the list lacks.
template <class Map, class Object, class KeyOf>
auto missingFrom(Listed<Object>& list, const Map& known, KeyOf keyOf) {
  std::ranges::sort(list.objects, {}, keyOf);
  std::vector<typename Map::key_type> missing;
  for (const auto& [key, value] : known) {
    if (!std::ranges::binary_search(list.objects, key, {}, keyOf)) missing.push_back(key);
  }
  return missing;
}

// Each object is freed as it is taken in, so that a large list is never held twice.
template <class Object>
void applyEach(Listed<Object>& list, ClusterCache& cache) {
  for (; !list.objects.empty(); list.objects.pop_front())
    cache.apply(Changed<Object>{std::move(list.objects.front())});
}

bool holdsNode(const api::JobStatus& status, const std::string& node) {
  const api::Attempt* live = status.live();
  return (live != nullptr && std::ranges::count(live->nodeNames, node) > 0) ||
         (status.reservation && std::ranges::count(status.reservation->nodeNames, node) > 0);
}

// The garbage collector stops a deleted job's pods within this time, unless the deletion orphaned them.
constexpr Duration kCollectorsHeadStart = 15s;

bool runsOn(const Pod& pod) {
  return !pod.jobUid.empty() && !pod.view.ended && !pod.view.deleteTime &&
         api::isAttemptPodName(pod.view.name);
}

bool needsCleanup(const Pod& pod) { return pod.view.hasFinalizer || runsOn(pod); }

const auto kUidOf = [](const auto& resource) -> const std::string& { return resource->meta.uid; };

}  // namespace

void ClusterCache::apply(Listed<JobPointer> list) {
  for (const std::string& uid : missingFrom(list, jobs_.all(), kUidOf)) removeJob(*jobs_.find(uid));
  applyEach(list, *this);
}

void ClusterCache::apply(Listed<PoolPointer> list) {
  for (const std::string& uid : missingFrom(list, pools_, kUidOf)) removePool(uid);
  applyEach(list, *this);
}

void ClusterCache::apply(Listed<WatchedPod> list) {
  for (auto& key : missingFrom(list, pods_.all(), &WatchedPod::key))
    apply(Changed<WatchedPod>{{std::move(key)}, true});
  applyEach(list, *this);
}

void ClusterCache::apply(Listed<Node> list) {
  const auto nameOf = [](const Node& each) -> const std::string& { return each.view.name; };
  for (const std::string& name : missingFrom(list, nodes_, nameOf))
    apply(Changed<Node>{nodes_.at(name), true});
  applyEach(list, *this);
}

void ClusterCache::apply(Changed<JobPointer> change) {
  const api::Meta& meta = change.object->meta;
  if (!options_.serves(meta.ns)) return;
  JobEntry* known = jobs_.find(meta.uid);
  if (change.deleted || meta.deleted) {
    if (known != nullptr) removeJob(*known);
    return;
  }
  JobEntry& entry = known != nullptr ? *known : jobs_.add(meta.uid);
  entry.cache.watched(std::move(change.object));
  if (entry.cache.catchUp()) jobAdopted(entry);
}

void ClusterCache::endBatch(JobEntry& entry, const BatchResult& result, Time now) {
  if (result.storedVersion) {
    settleDoubts(entry);
  } else if (!result.succeeded) {
    // If only the reply was lost, the job has these nodes, and a watch that is behind will not show it yet.
    for (const Allocation& allocation : entry.allocations) {
      for (const std::string& name : allocation.nodeNames) doubtNode(entry, name);
    }
  }
  entry.cache.endBatch(result.storedVersion, result.succeeded, now);
  if (entry.cache.catchUp()) return jobAdopted(entry);
  reindex(entry, false);
  if (result.storedVersion) dependencies_.update(entry);
  jobs_.queue().add(entry);
  if (allocationsOf(entry.job()) == entry.allocations) return;
  changes_.jobs.insert(entry.job().meta.uid);
  changes_.note(Staleness::Stale);
}

void ClusterCache::doubtReleases(JobEntry& entry, const api::JobStatus& next) {
  const auto doubtQuota = [&](const api::Placement& placement) {
    if (std::ranges::count(entry.quotaInDoubt, placement) == 0) entry.quotaInDoubt.push_back(placement);
  };
  const api::JobStatus& status = entry.job().status;
  const auto& reservation = status.reservation;
  if (reservation && reservation->checked &&
      !(next.reservation && next.reservation->since == reservation->since))
    doubtQuota(reservation->placement);
  if (inState<state::Starting>(status) && !inState<state::Starting, state::Running, state::Moving>(next))
    doubtQuota(status.live()->placement);

  for (const Allocation& allocation : entry.allocations) {
    for (const std::string& name : allocation.nodeNames) {
      if (!holdsNode(next, name)) doubtNode(entry, name);
    }
  }
}

void ClusterCache::doubtNode(JobEntry& entry, const std::string& name) {
  if (!entry.nodesInDoubt.insert(name).second) return;
  nodesInDoubt_.insert(name);
  changes_.nodes.insert(name);
}

void ClusterCache::settleDoubts(JobEntry& entry) {
  if (!std::exchange(entry.quotaInDoubt, {}).empty() && !listers_.quotaOf(entry.job().meta.ns).empty()) {
    changes_.allowances = true;
    changes_.note(Staleness::Figures);
  }
  for (const std::string& name : std::exchange(entry.nodesInDoubt, {})) {
    nodesInDoubt_.erase(nodesInDoubt_.find(name));
    changes_.nodes.insert(name);
    changes_.note(Staleness::Figures);
  }
}

void ClusterCache::jobAdopted(JobEntry& entry) {
  settleDoubts(entry);
  reindex(entry, true);
  dependencies_.update(entry);
  jobs_.queue().add(entry);
  changes_.jobs.insert(entry.job().meta.uid);
  changes_.note(allocationsOf(entry.job()) == entry.allocations ? Staleness::Figures : Staleness::Stale);
}

void ClusterCache::removeJob(JobEntry& entry) {
  const api::Meta meta = entry.job().meta;
  if (options_.observer.jobDeleted) options_.observer.jobDeleted(entry.job());
  settleDoubts(entry);
  dependencies_.remove(entry);
  jobs_.remove(entry);
  kueue_.noteRequest(meta.uid, nullptr);
  changes_.jobs.insert(meta.uid);
  changes_.note(Staleness::Stale);
  for (const PodInfo* pod : pods_.ofJob(meta)) podChanged({meta.ns, pod->own->view.name}, *pod);
}

void ClusterCache::apply(Changed<PoolPointer> change) {
  const api::Meta& meta = change.object->meta;
  if (change.deleted || (meta.deleted && !meta.hasFinalizer(api::kNodesFinalizer)))
    return removePool(meta.uid);
  PoolEntry& entry = pools_[meta.uid];
  entry.cache.watched(std::move(change.object));
  if (entry.cache.catchUp()) changes_.notePoolSet();
}

void ClusterCache::removePool(const std::string& uid) {
  const auto gone = pools_.extract(uid);
  if (!gone) return;
  if (options_.observer.poolDeleted) options_.observer.poolDeleted(gone.mapped().resource());
  changes_.notePoolSet();
}

void ClusterCache::apply(Changed<WatchedPod> change) {
  const PodInfo* before = pods_.find(change.object.key);
  if (before != nullptr && !change.deleted && before->sameAs(change.object.info)) return;
  if (before != nullptr) podChanged(change.object.key, *before);
  const auto& own = change.object.info.own;
  const bool isSame = before != nullptr && before->own && own && own->uid == before->own->uid;
  if (before != nullptr && before->own && (change.deleted || !isSame)) {
    if (const auto pool = pools_.find(before->own->placeholderFor); pool != pools_.end())
      pool->second.expectations.placeholderGone(before->own->uid);
  }
  if (const auto pool = own && !isSame ? pools_.find(own->placeholderFor) : pools_.end();
      pool != pools_.end())
    pool->second.expectations.placeholderSeen(own->view.name);
  if (change.deleted) return pods_.erase(change.object.key);
  podChanged(change.object.key, change.object.info);
  pods_.store(std::move(change.object));
}

// It is called with the pod both as it was and as it is.
void ClusterCache::podChanged(const api::NamespacedName& key, const PodInfo& pod) {
  if (!pod.ended && nodes_.contains(pod.node)) {
    changes_.nodes.insert(pod.node);
    // A pod of a live attempt is already counted, and most nodes without chips are in no pool.
    const Node& host = nodes_.at(pod.node);
    const auto isItsCpuPool = [&](const auto& each) {
      return each.second.pool.isCpu() && each.second.pool.selects(*host.labels);
    };
    const auto isItsUnpinnedPool = [&](const auto& each) {
      return each.second.pool.traits.unpinned && each.second.pool.selects(*host.labels);
    };
    const bool counts =
        (pod.own && std::ranges::any_of(pools_, isItsUnpinnedPool)) ||
        (placementOf(pod) == nullptr && (host.chips > 0 || std::ranges::any_of(pools_, isItsCpuPool)));
    changes_.note(counts ? Staleness::Stale : Staleness::Figures);
  }
  if (!pod.own) return;

  if (JobEntry* entry = jobs_.find(pod.own->jobUid)) {
    jobs_.queue().add(*entry);
    // Until the quota's watch and this one agree, the pod may be counted twice, and keep another job waiting.
    if (!listers_.quotaOf(key.ns).empty()) {
      changes_.allowances = true;
      changes_.note(Staleness::Figures);
    }
  } else {
    // A job of the same name may be waiting for this pod to end.
    changes_.allowances = changes_.allowances || !pod.own->jobUid.empty();
    changes_.note(Staleness::Stale);
    if (needsCleanup(*pod.own) && options_.serves(key.ns)) mayBeOrphaned_.try_emplace(key, kNever);
  }
  for (auto& [uid, pool] : pools_) {
    if (options_.tuning.draining || uid == pod.own->placeholderFor) pool.dueAt = {};
  }
}

void ClusterCache::apply(Changed<Node> change) {
  const std::string name = change.object.view.name;
  const Node* before = node(name);
  if (before != nullptr && !change.deleted && before->sameAs(change.object)) return;
  nodesDown_ += (!change.deleted && !change.object.up ? 1 : 0) - (before != nullptr && !before->up ? 1 : 0);
  nodes_.erase(name);
  if (!change.deleted) nodes_.emplace(name, std::move(change.object));
  changes_.nodes.insert(name);
  changes_.alteredNodes.insert(name);
  changes_.note(Staleness::Stale);
}

void ClusterCache::apply(MetricsRead read) {
  metricsError_ = std::move(read.error);
  for (JobEntry* entry : jobs_.unfinished()) {
    entry->sample.reset();
    if (entry->job().status.live() != nullptr) jobs_.queue().add(*entry, read.at);
  }
  for (const auto& [uid, sample] : read.samples) {
    if (JobEntry* entry = jobs_.find(uid)) entry->sample = sample;
  }
}

void ClusterCache::apply(CloudRead read) {
  const auto pool = pools_.find(read.poolUid);
  if (pool == pools_.end()) return;
  pool->second.cloud = std::move(read.view);
  pool->second.dueAt = {};
  changes_.note(Staleness::Figures);
}

void ClusterCache::apply(const CapacityAdviceRead& read) {
  const auto pool = pools_.find(read.poolUid);
  if (pool == pools_.end()) return;
  pool->second.advice = read.advice;
  pool->second.dueAt = {};
}

void ClusterCache::apply(PricesRead read) {
  prices_ = std::move(read.prices);
  for (auto& [uid, pool] : pools_) pool.dueAt = {};
}

void ClusterCache::apply(KueueDetected detected) {
  kueue_.apply(std::move(detected));
  consultedChanged(false, false);
}

void ClusterCache::apply(CapacityApiDetected detected) {
  capacity_.apply(detected);
  capacityChanged();
}

void ClusterCache::capacityChanged() {
  changes_.note(Staleness::Stale);
  for (auto& [uid, pool] : pools_) {
    if (pool.pool.traits.autoscaled) pool.dueAt = {};
  }
  for (const auto& [name, node] : nodes_) {
    if (node.labels->contains(api::kResizeRequestLabel)) changes_.nodes.insert(name);
  }
}

void ClusterCache::apply(Changed<Workload> change) {
  // What it had asked for may now go to another job.
  if (change.deleted) consultedChanged(false, false);
  wake(kueue_.apply(std::move(change)));
}

void ClusterCache::apply(Listed<Workload> list) { wake(kueue_.apply(std::move(list))); }

void ClusterCache::wake(const std::vector<std::string>& jobUids) {
  for (const std::string& uid : jobUids) {
    if (JobEntry* entry = jobs_.find(uid)) jobs_.queue().add(*entry);
  }
}

void ClusterCache::reindex(JobEntry& entry, bool specChanged) {
  jobs_.reindex(entry, specChanged);
  kueue_.noteRequest(entry.job().meta.uid, &entry.job().status);
}

void ClusterCache::consultedChanged(bool concernsPools, bool altersAllocations) {
  changes_.note(Staleness::Stale);
  changes_.allowances = changes_.allowances || !concernsPools;
  if (concernsPools) {
    for (auto& [uid, pool] : pools_) {
      if (!pods_.placeholdersOf(uid).empty()) pool.dueAt = {};
    }
  }
  changes_.allJobs = changes_.allJobs || altersAllocations;
}

const Node* ClusterCache::node(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() ? nullptr : &found->second;
}

std::vector<Allocation> ClusterCache::allocationsOf(const api::TrainingJob& job) const {
  return core::allocationsOf(job, listers_.priorityOf(job), listers_.volumesOf(job));
}

const api::Placement* ClusterCache::placementOf(const PodInfo& pod) const {
  const JobEntry* entry = pod.own ? jobs_.find(pod.own->jobUid) : nullptr;
  const api::Attempt* live = entry != nullptr ? entry->job().status.live() : nullptr;
  const bool belongs =
      live != nullptr && entry->job().meta.ns == pod.own->ns && live->number == pod.own->view.attempt;
  return belongs ? &live->placement : nullptr;
}

CleanupBatch ClusterCache::orphanedPods(Time now) {
  CleanupBatch batch;
  std::erase_if(mayBeOrphaned_, [&](const auto& each) {
    const PodInfo* pod = pods_.find(each.first);
    return pod == nullptr || !pod->own || !needsCleanup(*pod->own) || jobs_.find(pod->own->jobUid) != nullptr;
  });
  for (auto& [key, since] : mayBeOrphaned_) {
    const Pod& pod = *pods_.find(key)->own;
    since = std::min(since, now);
    if (pod.view.hasFinalizer) batch.pods.push_back(pod);
    if (runsOn(pod) && now >= since + kCollectorsHeadStart) batch.running.push_back(pod);
  }
  return batch;
}

}  // namespace trimtab::core
