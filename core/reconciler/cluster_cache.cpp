#include "core/reconciler/cluster_cache.h"

#include <algorithm>
#include <functional>

#include "api/names.h"
#include "core/reconciler/relist.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

bool holdsNode(const api::JobStatus& status, const NodeKey& node) {
  const api::Attempt* live = status.live();
  const auto& next = status.reservation;
  return (live != nullptr && live->isOn(node.cluster, node.name)) ||
         (next && next->placement.cluster == node.cluster &&
          std::ranges::count(next->nodeNames, node.name) > 0);
}

const auto kUidOf = [](const auto& resource) -> const std::string& { return resource->meta.uid; };

}  // namespace

ClusterCache::ClusterCache(const ReconcilerOptions& options) : options_(options) {
  for (const std::string& name : options.members) clusters_[name].link = ClusterLink::connecting();
  for (auto& [name, cluster] : clusters_) cluster.name = name;
}

const ClusterState& ClusterCache::in(std::string_view cluster) const {
  static const ClusterState kUnknown{.link = ClusterLink::unknown()};
  const auto found = clusters_.find(cluster);
  return found == clusters_.end() ? kUnknown : found->second;
}

void ClusterCache::apply(Listed<JobPointer> list) {
  for (const std::string& uid : missingFrom(list, jobs_.all(), kUidOf)) removeJob(*jobs_.find(uid));
  applyEach(list, [&](auto change) { apply(std::move(change)); });
}

void ClusterCache::apply(Listed<PoolPointer> list) {
  for (const std::string& uid : missingFrom(list, pools_, kUidOf)) removePool(uid);
  applyEach(list, [&](auto change) { apply(std::move(change)); });
}

void ClusterCache::apply(Changed<JobPointer> change) {
  const api::Meta& meta = change.object->meta;
  if (!options_.serves(meta.ns)) return;
  JobEntry* known = jobs_.find(meta.uid);
  if (change.deleted || (meta.deleted && !meta.hasFinalizer(api::kMembersFinalizer))) {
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
    for (const SharedAllocation& allocation : entry.allocations) {
      for (const std::string& name : allocation->nodeNames)
        doubtNode(entry, {allocation->placement.cluster, name});
    }
  }
  for (const JobAction& action : entry.cache.actionsInFlight()) {
    if (const auto* set = std::get_if<SetFinalizer>(&action); set != nullptr && result.succeeded)
      entry.cache.assumeFinalizer(api::kMembersFinalizer, set->present);
  }
  // Writing down its place in a long queue gives a job nothing new to do.
  const bool onlyWaits = result.succeeded && entry.cache.actionsInFlight().empty() &&
                         entry.job().status.queued && jobs_.waiting().size() > options_.tuning.shortQueue;
  const Time askedFor = std::exchange(entry.dueAfterBatch, kNever);
  entry.cache.endBatch(result.storedVersion, result.succeeded, now);
  if (entry.job().meta.deleted || options_.tuning.draining) ownerChanged();
  if (entry.cache.catchUp()) return jobAdopted(entry);
  reindex(entry, false);
  if (result.storedVersion) dependencies_.update(entry);
  jobs_.queue().add(entry, onlyWaits ? askedFor : WorkQueue::kAtOnce);
  if (areSame(entry.allocations, allocationsOf(entry.job()))) return;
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

  for (const SharedAllocation& allocation : entry.allocations) {
    for (const std::string& name : allocation->nodeNames) {
      if (const NodeKey node{allocation->placement.cluster, name}; !holdsNode(next, node))
        doubtNode(entry, node);
    }
  }
}

void ClusterCache::doubtNode(JobEntry& entry, const NodeKey& node) {
  if (!entry.nodesInDoubt.insert(node).second) return;
  nodesInDoubt_.insert(node);
  changes_.nodes.insert(node);
}

void ClusterCache::settleDoubts(JobEntry& entry) {
  for (const api::Placement& placement : std::exchange(entry.quotaInDoubt, {})) {
    if (in(placement.cluster).listers.quotaOf(entry.job().meta.ns).empty()) continue;
    changes_.released = true;
    changes_.note(Staleness::Figures);
  }
  for (const NodeKey& node : std::exchange(entry.nodesInDoubt, {})) {
    nodesInDoubt_.erase(nodesInDoubt_.find(node));
    changes_.nodes.insert(node);
    changes_.note(Staleness::Figures);
  }
}

void ClusterCache::jobAdopted(JobEntry& entry) {
  if (entry.job().meta.deleted || options_.tuning.draining) ownerChanged();
  settleDoubts(entry);
  jobs_.setWants(entry, std::nullopt);
  reindex(entry, true);
  dependencies_.update(entry);
  jobs_.queue().add(entry);
  changes_.jobs.insert(entry.job().meta.uid);
  changes_.note(areSame(entry.allocations, allocationsOf(entry.job())) ? Staleness::Figures
                                                                       : Staleness::Stale);
}

void ClusterCache::removeJob(JobEntry& entry) {
  const api::Meta meta = entry.job().meta;
  if (options_.observer.jobDeleted) options_.observer.jobDeleted(entry.job());
  settleDoubts(entry);
  dependencies_.remove(entry);
  jobs_.remove(entry);
  changes_.jobs.insert(meta.uid);
  changes_.note(Staleness::Stale);
  for (auto& [name, cluster] : clusters_) {
    cluster.kueue.noteRequest(meta.uid, nullptr);
    for (const PodInfo* pod : cluster.pods.ofJob(meta))
      podChanged(cluster, {meta.ns, pod->own->view.name}, *pod);
  }
  ownerChanged();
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
  ownerChanged();
}

// A dependent in a member may now be an orphan, and a drain may be complete.
void ClusterCache::ownerChanged() {
  for (auto& [name, cluster] : clusters_) cluster.dependentsMayBeOrphaned = !cluster.dependents.empty();
  if (!options_.tuning.draining) return;
  for (auto& [uid, pool] : pools_) {
    if (pool.resource().spec.inMember()) pool.dueAt = {};
  }
}

void ClusterCache::apply(CloudRead read) {
  const auto pool = pools_.find(read.poolUid);
  if (pool == pools_.end()) return;
  const planner::Pool& resolved = pool->second.pool;
  const auto cluster = clusters_.find(resolved.spec.cluster);
  const bool inReach = cluster != clusters_.end() && cluster->second.link.usable();
  if (inReach) cluster->second.matchCloud(read.view);
  pool->second.cloudReadAt = read.view.at;
  if (inReach && resolved.spec.inMember() && !resolved.traits.resizesNodePool) return;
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

void ClusterCache::reindex(JobEntry& entry, bool specChanged) {
  jobs_.reindex(entry, listers().priorityOf(entry.job()), specChanged);
  const api::JobStatus& status = entry.job().status;
  for (auto& [name, cluster] : clusters_) {
    const bool asksHere = status.reservation && status.reservation->placement.cluster == name;
    cluster.kueue.noteRequest(entry.job().meta.uid, asksHere ? &status : nullptr);
  }
}

std::vector<Allocation> ClusterCache::allocationsOf(const api::TrainingJob& job) const {
  return core::allocationsOf(job, listers().priorityOf(job),
                             [&](const std::string& cluster) { return in(cluster).listers.volumesOf(job); });
}

const api::Placement* ClusterCache::placementOf(const ClusterState& cluster, const PodInfo& pod) const {
  const JobEntry* entry = pod.own ? jobs_.find(pod.own->jobUid) : nullptr;
  const api::Attempt* live = entry != nullptr ? entry->job().status.live() : nullptr;
  const bool belongs = live != nullptr && entry->job().meta.ns == pod.own->ns &&
                       live->number == pod.own->view.attempt && live->placement.cluster == cluster.name;
  return belongs ? &live->placement : nullptr;
}

}  // namespace trimtab::core
