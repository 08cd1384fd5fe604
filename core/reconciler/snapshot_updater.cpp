#include "core/reconciler/snapshot_updater.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/capacity/backoff.h"
#include "core/capacity/idle_spend.h"
#include "core/capacity/providers.h"
#include "core/reconciler/observations.h"
#include "core/scheduler/landing.h"

namespace trimtab::core {
namespace {

bool selects(const PoolEntry& entry, const std::string& cluster, const Node& node) {
  return entry.pool.spec.cluster == cluster && entry.pool.selects(*node.labels);
}

}  // namespace

void SnapshotUpdater::update(Time now) {
  Changes& changes = cluster_.changes();
  // A node that two pools select changes what is wrong with both.
  const bool poolsChanged =
      changes.poolSet || std::ranges::any_of(changes.alteredNodes, [&](const NodeKey& node) {
        return contestedNodes_.contains(node) != isContested(node);
      });
  const bool emptied = poolsChanged && resolvePools();
  if (poolsChanged) findContests();
  if (emptied || changes.allJobs) {
    for (auto& [uid, entry] : cluster_.jobs().all()) {
      if (!changes.jobs.contains(uid)) updateJob(entry, changes.allJobs);
    }
  }
  for (const std::string& uid : changes.jobs) {
    if (JobEntry* entry = cluster_.jobs().find(uid)) {
      updateJob(*entry, true);
    } else {
      snapshot_.setAllocations(uid, {});
    }
  }
  for (const NodeKey& node : changes.nodes) updateNode(node, poolsChanged);

  std::vector<const PoolSnapshot*> changed;
  for (const auto& [name, entry] : poolsByName_) {
    if (updatePool(*entry, now)) changed.push_back(&snapshotOf(*entry));
  }
  if (poolsChanged) waker_.poolSetChanged(now);
  if (poolsChanged || changes.allowances || changes.released || !changed.empty())
    waker_.roomChanged(changed, changes.allowances, now);
  waker_.nodesAltered(changes.alteredNodes);
  changes = {.staleness = Staleness::Fresh, .poolSet = false};
}

// Returns whether the Snapshot has been emptied, so that every job must be put back.
bool SnapshotUpdater::resolvePools() {
  Layout layout;
  bool keeps = true;
  for (auto& [uid, entry] : cluster_.pools()) {
    // A pool that has never been resolved is new, even if a list has brought back one that had gone.
    keeps = keeps && !entry.pool.name.empty();
    entry.pool = resolvePool(entry.resource());
    layout.emplace_back(uid, entry.pool.spec.cluster, entry.pool);
  }
  keeps = std::exchange(layout_, layout) == layout && keeps;
  if (keeps) {
    for (const auto& [name, entry] : poolsByName_) snapshotOf(*entry).notePoolEdit();
    return false;
  }

  snapshot_ = {};
  ownerByNode_.clear();
  poolsByName_.clear();
  poolsByAge_.clear();
  for (auto& [uid, entry] : cluster_.pools()) {
    snapshot_.addPool(entry.pool);
    poolsByName_[entry.pool.name] = &entry;
    poolsByAge_.push_back(&entry);
  }
  std::ranges::sort(poolsByAge_, {}, [](const PoolEntry* each) {
    return std::tie(each->resource().meta.created, each->pool.name);
  });
  return true;
}

// It also marks every node as changed, since what a node offers depends on its pool.
void SnapshotUpdater::findContests() {
  for (auto older = poolsByAge_.begin(); older != poolsByAge_.end(); ++older) {
    for (auto newer = older + 1; newer != poolsByAge_.end(); ++newer)
      planner::checkOverlap((*older)->pool, (*newer)->pool, false);
  }

  contestedNodes_.clear();
  for (const auto& [clusterName, cluster] : cluster_.clusters()) {
    for (const auto& [name, node] : cluster.nodes) {
      const NodeKey key{clusterName, name};
      cluster_.changes().nodes.insert(key);
      if (isContested(key)) flagContest(key, node);
    }
  }
}

void SnapshotUpdater::flagContest(const NodeKey& key, const Node& node) {
  contestedNodes_.insert(key);
  PoolEntry* owner = ownerOf(key.cluster, node);
  for (PoolEntry* other : poolsByAge_) {
    if (other != owner && selects(*other, key.cluster, node))
      planner::checkOverlap(owner->pool, other->pool, true);
  }
}

// A node that two pools select belongs to the older, so that it is never promised twice.
PoolEntry* SnapshotUpdater::ownerOf(const std::string& cluster, const Node& node) const {
  const auto owner =
      std::ranges::find_if(poolsByAge_, [&](const PoolEntry* each) { return selects(*each, cluster, node); });
  return owner == poolsByAge_.end() ? nullptr : *owner;
}

bool SnapshotUpdater::isContested(const NodeKey& key) const {
  const Node* node = cluster_.in(key.cluster).node(key.name);
  const auto wantsIt = [&](const PoolEntry* each) { return selects(*each, key.cluster, *node); };
  return node != nullptr && std::ranges::count_if(poolsByAge_, wantsIt) > 1;
}

// Unless they `mayDiffer`, the job's allocations are those that its entry has.
void SnapshotUpdater::updateJob(JobEntry& entry, bool mayDiffer) {
  const std::string& uid = entry.job().meta.uid;
  if (mayDiffer) {
    cluster_.reindex(entry, false);
    if (auto allocations = cluster_.allocationsOf(entry.job()); !areSame(entry.allocations, allocations))
      entry.allocations = share(std::move(allocations));
  }
  snapshot_.setAllocations(uid, entry.allocations);

  if (const auto& reservation = entry.job().status.reservation; reservation && reservation->checked) {
    for (const std::string& victim : reservation->victims) {
      if (JobEntry* other = cluster_.jobs().find(victim)) cluster_.jobs().queue().add(*other);
    }
  }
  // Whether a pod counts against its node depends on whether its attempt is the live one.
  for (const auto& [name, cluster] : cluster_.clusters()) {
    for (const PodInfo* pod : cluster.pods.ofJob(entry.job().meta)) {
      if (!pod->ended && !pod->node.empty()) cluster_.changes().nodes.insert({name, pod->node});
    }
  }
  for (const api::Attempt& attempt : entry.job().status.attempts) {
    if (!attempt.endTime) continue;
    for (const std::string& name : attempt.placement.pools()) {
      if (poolsByName_.contains(name)) poolsByName_.at(name)->jobsToLearnFrom.insert(uid);
    }
  }
}

void SnapshotUpdater::updateNode(const NodeKey& key, bool poolsChanged) {
  // A status may name a node of a cluster that is no longer a member.
  const auto found = cluster_.clusters().find(key.cluster);
  if (found == cluster_.clusters().end()) return;
  ClusterState& cluster = found->second;
  const std::string& name = key.name;
  const Node* node = cluster.node(name);
  const auto known = ownerByNode_.find(key);
  PoolEntry* const before = known != ownerByNode_.end() ? known->second : nullptr;
  const bool altered = poolsChanged || cluster_.changes().alteredNodes.contains(key);
  PoolEntry* const owner = node == nullptr                 ? nullptr
                           : before != nullptr && !altered ? before
                                                           : ownerOf(key.cluster, *node);

  if (before != nullptr && before != owner) {
    snapshotOf(*before).removeNode(name);
    before->expectations.forget(name);
    ownerByNode_.erase(known);
  }
  cluster.orphanedNodes.erase(name);
  if (owner != nullptr) {
    ownerByNode_[key] = owner;
    NodeView view = observeNode(cluster_, *node, *owner);
    view.retiring = view.retiring || owner->expectations.isBeingRemoved(name);
    view.held = owner->expectations.isHeld(name, view.held);
    // The annotation goes in the same write as the taint, so the watch is as far behind with it.
    if (view.held != node->view.held) view.shielded = false;
    view.released = owner->expectations.wasReleased(name);
    snapshotOf(*owner).setNode(view);
  } else if (node != nullptr && (node->view.hasHoldMarks() || node->view.retiring)) {
    cluster.orphanedNodes.insert(name);
  }
}

// Returns whether what the pool can offer has changed.
bool SnapshotUpdater::updatePool(PoolEntry& entry, Time now) {
  PoolSnapshot& pool = snapshotOf(entry);
  const ClusterState& cluster = cluster_.in(entry.pool.spec.cluster);
  if (cluster.link.usable() && (!entry.pool.traits.resizesNodePool || entry.pool.spec.paused))
    entry.cloud.reset();
  const api::PoolStatus& status = entry.resource().status;
  PoolSnapshot::Supply supply = supplyOf(entry.pool, status, entry.cloud, tuning_, now);
  supply.requests = cluster.capacity.requestsOf(entry.resource().meta.uid);
  supply.requests.insert(entry.refusedRequests.begin(), entry.refusedRequests.end());
  const Time unseenUntil =
      placeholdersRepel(entry.pool) ? entry.expectations.awaitsPlaceholdersUntil() : Time{};
  if (now < unseenUntil) entry.dueAt = std::min(entry.dueAt, unseenUntil);
  supply.repellentPending =
      placeholdersRepel(entry.pool) &&
      (now < unseenUntil || std::ranges::any_of(
                                cluster.pods.placeholdersOf(entry.resource().meta.uid),
                                [](const PodInfo* pod) { return pod->node.empty() && !pod->ended; }));
  pool.setSupply(std::move(supply));
  // A pool is due whenever one of its nodes comes near its maintenance.
  if (entry.dueAt <= now || pool.changed())
    pool.setHorizon(now + entry.pool.leadBeforeEnd(tuning_.maintenanceLead));
  const bool changed = pool.repack();
  if (changed) entry.dueAt = {};
  if (entry.dueAt > now) return false;

  if (entry.cloud) {
    for (InstanceView& instance : entry.cloud->instances)
      instance.elsewhere = cluster.node(instance.name) != nullptr && pool.node(instance.name) == nullptr;
  }
  if (cluster.link.usable()) noteIdleRate(entry, now);
  return changed;
}

void SnapshotUpdater::jobDecided(JobEntry& entry, Time now) {
  cluster_.reindex(entry, false);
  auto allocations = cluster_.allocationsOf(entry.job());
  if (areSame(entry.allocations, allocations)) return;
  cluster_.changes().jobs.insert(entry.job().meta.uid);
  cluster_.changes().note(onlyFirmsUp(entry.allocations, allocations) ? Staleness::Figures
                                                                      : Staleness::Stale);
  entry.allocations = share(std::move(allocations));
  for (const SharedAllocation& allocation : entry.allocations) {
    const auto pool = poolsByName_.find(allocation->placement.pool);
    if (pool == poolsByName_.end()) continue;
    snapshot_.add(allocation);
    noteIdleRate(*pool->second, now);
  }
}

void SnapshotUpdater::poolDecided(PoolEntry& entry, const std::vector<std::string>& nodes, Time now) {
  for (const std::string& name : nodes) updateNode({entry.pool.spec.cluster, name});
  if (updatePool(entry, now)) waker_.roomChanged({&snapshotOf(entry)}, false, now);
}

// A job pays from the moment it takes chips, but its pool's next step may have to wait for a slow call.
void SnapshotUpdater::noteIdleRate(PoolEntry& entry, Time now) {
  // A batch that fails takes the meter back, so no change is dropped while one is in flight.
  const Time metered = entry.cache.busy() ? Time{} : entry.resource().status.idleMeter.since;
  std::erase_if(entry.idleRates, [&](const RateChange& each) { return each.at < metered; });
  const HourlyRate rate = idleRate(snapshotOf(entry), entry.cloud);
  if (entry.idleRates.empty() || entry.idleRates.back().rate != rate) entry.idleRates.push_back({now, rate});
}

}  // namespace trimtab::core
