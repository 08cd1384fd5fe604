// How the ClusterCache takes in the objects of one cluster.
#include <algorithm>

#include "api/names.h"
#include "core/reconciler/cluster_cache.h"
#include "core/reconciler/relist.h"

namespace trimtab::core {

void ClusterCache::apply(ClusterState& cluster, ClusterLink link) {
  if (cluster.link == link) return;
  for (auto& [uid, pool] : pools_) {
    if (pool.resource().spec.cluster != cluster.name) continue;
    // A node may have joined since its VM was last listed.
    if (pool.cloud) cluster.matchCloud(*pool.cloud);
    pool.dueAt = {};
  }
  cluster.link = std::move(link);
  cluster.dependentsMayBeOrphaned = true;
  consultedChanged(cluster, false, false);
  for (const auto& [uid, entry] : jobs_.all()) {
    const api::TrainingJob& job = entry.job();
    const bool hasBeenThere = std::ranges::any_of(job.status.attempts, [&](const api::Attempt& each) {
      return each.placement.cluster == cluster.name;
    });
    if (hasBeenThere || job.spec.allowsCluster(cluster.name) || job.meta.hasFinalizer(api::kMembersFinalizer))
      wake({uid});
  }
}

void ClusterCache::apply(ClusterState& cluster, Changed<Dependent> change) {
  if (JobEntry* owner = jobs_.find(change.object.ownerUid); owner != nullptr && owner->job().meta.deleted)
    jobs_.queue().add(*owner);
  if (change.deleted) {
    cluster.dependents.erase(change.object);
  } else {
    cluster.dependents.insert(std::move(change.object));
  }
  ownerChanged();
}

void ClusterCache::apply(ClusterState& cluster, DependentsListed list) {
  std::vector<Dependent> before;
  std::ranges::copy_if(cluster.dependents, std::back_inserter(before),
                       [&](const Dependent& each) { return each.plural == list.plural; });
  for (Dependent& each : before) apply(cluster, Changed<Dependent>{std::move(each), true});
  for (Dependent& each : list.objects) apply(cluster, Changed<Dependent>{std::move(each)});
}

void ClusterCache::apply(ClusterState& cluster, Listed<WatchedPod> list) {
  for (auto& key : missingFrom(list, cluster.pods.all(), &WatchedPod::key))
    apply(cluster, Changed<WatchedPod>{{std::move(key)}, true});
  applyEach(list, [&](auto change) { apply(cluster, std::move(change)); });
}

void ClusterCache::apply(ClusterState& cluster, Listed<Node> list) {
  const auto nameOf = [](const Node& each) -> const std::string& { return each.view.name; };
  for (const std::string& name : missingFrom(list, cluster.nodes, nameOf))
    apply(cluster, Changed<Node>{cluster.nodes.at(name), true});
  applyEach(list, [&](auto change) { apply(cluster, std::move(change)); });
}

void ClusterCache::apply(ClusterState& cluster, Changed<WatchedPod> change) {
  const PodInfo* before = cluster.pods.find(change.object.key);
  if (before != nullptr && !change.deleted && before->sameAs(change.object.info)) return;
  if (before != nullptr) podChanged(cluster, change.object.key, *before);
  const auto& own = change.object.info.own;
  const bool isSame = before != nullptr && before->own && own && own->uid == before->own->uid;
  if (before != nullptr && before->own && (change.deleted || !isSame)) {
    if (const auto pool = pools_.find(before->own->placeholderFor); pool != pools_.end())
      pool->second.expectations.placeholderGone(before->own->uid);
  }
  if (const auto pool = own && !isSame ? pools_.find(own->placeholderFor) : pools_.end();
      pool != pools_.end())
    pool->second.expectations.placeholderSeen(own->view.name);
  if (change.deleted) return cluster.pods.erase(change.object.key);
  podChanged(cluster, change.object.key, change.object.info);
  cluster.pods.store(std::move(change.object));
}

// It is called with the pod both as it was and as it is.
void ClusterCache::podChanged(ClusterState& cluster, const api::NamespacedName& key, const PodInfo& pod) {
  if (!pod.ended && cluster.nodes.contains(pod.node)) {
    changes_.nodes.insert({cluster.name, pod.node});
    // A pod of a live attempt is already counted, and most nodes without chips are in no pool.
    const Node& host = cluster.nodes.at(pod.node);
    const auto isItsCpuPool = [&](const auto& each) {
      return each.second.pool.isCpu() && each.second.pool.selects(*host.labels);
    };
    const auto isItsUnpinnedPool = [&](const auto& each) {
      return each.second.pool.traits.unpinned && each.second.pool.selects(*host.labels);
    };
    const bool counts = (pod.own && std::ranges::any_of(pools_, isItsUnpinnedPool)) ||
                        (placementOf(cluster, pod) == nullptr &&
                         (host.chips > 0 || std::ranges::any_of(pools_, isItsCpuPool)));
    changes_.note(counts ? Staleness::Stale : Staleness::Figures);
  }
  if (!pod.own) return;

  if (JobEntry* entry = jobs_.find(pod.own->jobUid)) {
    jobs_.queue().add(*entry);
    // Until the quota's watch and this one agree, the pod may be counted twice, and keep another job waiting.
    if (!cluster.listers.quotaOf(key.ns).empty()) {
      changes_.released = true;
      changes_.note(Staleness::Figures);
    }
  } else {
    // A job of the same name may be waiting for this pod to end.
    changes_.released = changes_.released || !pod.own->jobUid.empty();
    changes_.note(Staleness::Stale);
    if (!pod.own->jobUid.empty() && options_.serves(key.ns)) cluster.mayBeOrphaned.try_emplace(key, kNever);
  }
  for (auto& [uid, pool] : pools_) {
    if (options_.tuning.draining || uid == pod.own->placeholderFor) pool.dueAt = {};
  }
}

void ClusterCache::apply(ClusterState& cluster, Changed<Node> change) {
  const std::string name = change.object.view.name;
  const Node* before = cluster.node(name);
  if (before != nullptr && !change.deleted && before->sameAs(change.object)) return;
  cluster.nodesDown +=
      (!change.deleted && !change.object.up ? 1 : 0) - (before != nullptr && !before->up ? 1 : 0);
  cluster.nodes.erase(name);
  if (!change.deleted) cluster.nodes.emplace(name, std::move(change.object));
  changes_.nodes.insert({cluster.name, name});
  changes_.alteredNodes.insert({cluster.name, name});
  changes_.note(Staleness::Stale);
}

void ClusterCache::apply(ClusterState& cluster, MetricsRead read) {
  cluster.metricsError = std::move(read.error);
  for (JobEntry* entry : jobs_.active()) {
    const api::Attempt* live = entry->job().status.live();
    if (live != nullptr && live->placement.cluster != cluster.name) continue;
    entry->sample.reset();
    if (live != nullptr) jobs_.queue().add(*entry, read.at);
  }
  for (const auto& [uid, sample] : read.samples) {
    if (JobEntry* entry = jobs_.find(uid)) entry->sample = sample;
  }
}

void ClusterCache::apply(ClusterState& cluster, KueueDetected detected) {
  cluster.kueue.apply(std::move(detected));
  consultedChanged(cluster, false, false);
}

void ClusterCache::apply(ClusterState& cluster, CapacityApiDetected detected) {
  cluster.capacity.apply(detected);
  capacityChanged(cluster);
}

void ClusterCache::capacityChanged(const ClusterState& cluster) {
  changes_.note(Staleness::Stale);
  for (auto& [uid, pool] : pools_) {
    if (pool.pool.traits.autoscaled) pool.dueAt = {};
  }
  for (const auto& [name, node] : cluster.nodes) {
    if (node.labels->contains(api::kResizeRequestLabel)) changes_.nodes.insert({cluster.name, name});
  }
}

void ClusterCache::apply(ClusterState& cluster, Changed<Workload> change) {
  // What it had asked for may now go to another job.
  if (change.deleted) consultedChanged(cluster, false, false);
  wake(cluster.kueue.apply(std::move(change)));
}

void ClusterCache::apply(ClusterState& cluster, Listed<Workload> list) {
  wake(cluster.kueue.apply(std::move(list)));
}

void ClusterCache::wake(const std::vector<std::string>& jobUids) {
  for (const std::string& uid : jobUids) {
    if (JobEntry* entry = jobs_.find(uid)) jobs_.queue().add(*entry);
  }
}

void ClusterCache::consultedChanged(const ClusterState& cluster, bool concernsPools, bool altersAllocations) {
  changes_.note(Staleness::Stale);
  changes_.allowances = changes_.allowances || !concernsPools;
  if (concernsPools) {
    for (auto& [uid, pool] : pools_) {
      if (!cluster.pods.placeholdersOf(uid).empty()) pool.dueAt = {};
    }
  }
  changes_.allJobs = changes_.allJobs || altersAllocations;
}

}  // namespace trimtab::core
