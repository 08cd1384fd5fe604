#include "core/reconciler/snapshot_updater.h"

#include <algorithm>
#include <set>

#include "core/capacity/backoff.h"
#include "core/capacity/idle_spend.h"
#include "core/capacity/providers.h"
#include "core/reconciler/observations.h"
#include "core/scheduler/landing.h"
#include "core/state/job_state.h"

namespace trimtab::core {

void SnapshotUpdater::update(Time now) {
  Changes& changes = cluster_.changes();
  // A node that two pools select changes what is wrong with both.
  const bool rebuilds = changes.poolSet || std::ranges::any_of(changes.alteredNodes, [&](const auto& name) {
                          return contestedNodes_.contains(name) != isContested(name);
                        });
  if (rebuilds) resolvePools();
  if (rebuilds || changes.allJobs) {
    for (const auto& [uid, entry] : cluster_.jobs().all()) changes.jobs.insert(uid);
  }
  for (const std::string& uid : changes.jobs) updateJob(uid);
  for (const std::string& name : changes.nodes) updateNode(name);

  bool roomChanged = rebuilds || changes.allowances;
  for (const auto& [name, entry] : poolsByName_) roomChanged = updatePool(*entry, now) || roomChanged;
  queueJobs(roomChanged, rebuilds, now);
  changes = {.staleness = Staleness::Fresh, .poolSet = false};
}

void SnapshotUpdater::resolvePools() {
  snapshot_ = {};
  poolsByName_.clear();
  poolsByAge_.clear();
  for (auto& [uid, entry] : cluster_.pools()) {
    entry.pool = resolvePool(entry.resource());
    snapshot_.addPool(entry.pool);
    poolsByName_[entry.pool.name] = &entry;
    poolsByAge_.push_back(&entry);
  }
  std::ranges::sort(poolsByAge_, {}, [](const PoolEntry* each) {
    return std::tie(each->resource().meta.created, each->pool.name);
  });
  for (auto older = poolsByAge_.begin(); older != poolsByAge_.end(); ++older) {
    for (auto newer = older + 1; newer != poolsByAge_.end(); ++newer)
      planner::checkOverlap((*older)->pool, (*newer)->pool, false);
  }

  ownerByNode_.clear();
  contestedNodes_.clear();
  for (const auto& [name, node] : cluster_.nodes()) {
    cluster_.changes().nodes.insert(name);
    if (!isContested(name)) continue;
    contestedNodes_.insert(name);
    PoolEntry* owner = ownerOf(node);
    for (PoolEntry* other : poolsByAge_) {
      if (other != owner && other->pool.selects(*node.labels))
        planner::checkOverlap(owner->pool, other->pool, true);
    }
  }
}

// A node that two pools select belongs to the older, so that it is never promised twice.
PoolEntry* SnapshotUpdater::ownerOf(const Node& node) const {
  const auto owner = std::ranges::find_if(
      poolsByAge_, [&](const PoolEntry* each) { return each->pool.selects(*node.labels); });
  return owner == poolsByAge_.end() ? nullptr : *owner;
}

bool SnapshotUpdater::isContested(const std::string& name) const {
  const Node* node = cluster_.node(name);
  const auto selects = [&](const PoolEntry* each) { return each->pool.selects(*node->labels); };
  return node != nullptr && std::ranges::count_if(poolsByAge_, selects) > 1;
}

void SnapshotUpdater::updateJob(const std::string& uid) {
  JobEntry* entry = cluster_.jobs().find(uid);
  if (entry == nullptr) return snapshot_.setAllocations(uid, {});
  entry->allocations = cluster_.allocationsOf(entry->job());
  snapshot_.setAllocations(uid, entry->allocations);

  if (const auto& reservation = entry->job().status.reservation; reservation && reservation->checked) {
    for (const std::string& victim : reservation->victims) {
      if (JobEntry* other = cluster_.jobs().find(victim)) cluster_.jobs().queue().add(*other);
    }
  }
  // Whether a pod counts against its node depends on whether its attempt is the live one.
  for (const PodInfo* pod : cluster_.pods().ofJob(entry->job().meta)) {
    if (!pod->ended && !pod->node.empty()) cluster_.changes().nodes.insert(pod->node);
  }
  for (const api::Attempt& attempt : entry->job().status.attempts) {
    if (!attempt.endTime) continue;
    for (const std::string& name : attempt.placement.pools()) {
      if (poolsByName_.contains(name)) poolsByName_.at(name)->jobsToLearnFrom.insert(uid);
    }
  }
}

void SnapshotUpdater::updateNode(const std::string& name) {
  const Node* node = cluster_.node(name);
  const auto known = ownerByNode_.find(name);
  PoolEntry* const before = known != ownerByNode_.end() ? known->second : nullptr;
  const bool altered = cluster_.changes().alteredNodes.contains(name);
  PoolEntry* const owner = node == nullptr                 ? nullptr
                           : before != nullptr && !altered ? before
                                                           : ownerOf(*node);

  if (before != nullptr && before != owner) {
    snapshotOf(*before).removeNode(name);
    before->expectations.forget(name);
    ownerByNode_.erase(known);
  }
  orphanedNodes_.erase(name);
  if (owner != nullptr) {
    ownerByNode_[name] = owner;
    NodeView view = observeNode(cluster_, *node, *owner);
    view.retiring = view.retiring || owner->expectations.isBeingRemoved(name);
    view.held = owner->expectations.isHeld(name, view.held);
    // The annotation goes in the same write as the taint, so the watch is as far behind with it.
    if (view.held != node->view.held) view.shielded = false;
    view.released = owner->expectations.wasReleased(name);
    snapshotOf(*owner).setNode(view);
  } else if (node != nullptr && (node->view.hasHoldMarks() || node->view.retiring)) {
    orphanedNodes_.insert(name);
  }
}

// Returns whether what the pool can offer has changed.
bool SnapshotUpdater::updatePool(PoolEntry& entry, Time now) {
  PoolSnapshot& pool = snapshotOf(entry);
  if (!entry.pool.traits.resizesNodePool || entry.pool.spec.paused) entry.cloud.reset();
  const api::PoolStatus& status = entry.resource().status;
  PoolSnapshot::Supply supply = supplyOf(entry.pool, status, entry.cloud, tuning_, now);
  supply.requests = cluster_.capacity().requestsOf(entry.resource().meta.uid);
  supply.requests.insert(entry.refusedRequests.begin(), entry.refusedRequests.end());
  const Time unseenUntil =
      placeholdersRepel(entry.pool) ? entry.expectations.awaitsPlaceholdersUntil() : Time{};
  if (now < unseenUntil) entry.dueAt = std::min(entry.dueAt, unseenUntil);
  supply.repellentPending =
      placeholdersRepel(entry.pool) &&
      (now < unseenUntil || std::ranges::any_of(
                                cluster_.pods().placeholdersOf(entry.resource().meta.uid),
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
      instance.elsewhere = cluster_.node(instance.name) != nullptr && pool.node(instance.name) == nullptr;
  }
  noteIdleRate(entry, now);
  return changed;
}

void SnapshotUpdater::queueJobs(bool waitingJobs, bool allJobs, Time now) {
  const std::set<std::string>& altered = cluster_.changes().alteredNodes;
  if (!waitingJobs && altered.empty()) return;
  const auto isAltered = [&](const std::string& node) { return altered.contains(node); };
  const auto isLanding = [&](const api::Attempt* live) {
    const PoolSnapshot* pool =
        live != nullptr && !live->runningTime ? snapshot_.pool(live->placement.pool) : nullptr;
    return pool != nullptr && hasGatedLanding(pool->pool());
  };
  for (JobEntry* entry : cluster_.jobs().unfinished()) {
    const api::JobStatus& status = entry->job().status;
    const api::Attempt* live = status.live();
    if ((waitingJobs && (seeksNodes(status) || isLanding(live))) ||
        (live != nullptr && std::ranges::any_of(live->nodeNames, isAltered))) {
      cluster_.jobs().queue().add(*entry);
    } else if (allJobs) {
      cluster_.jobs().queue().add(*entry, now);
    }
  }
}

void SnapshotUpdater::jobDecided(JobEntry& entry, Time now) {
  cluster_.reindex(entry, false);
  auto allocations = cluster_.allocationsOf(entry.job());
  if (allocations == entry.allocations) return;
  for (const Allocation& allocation : allocations) {
    const auto pool = poolsByName_.find(allocation.placement.pool);
    if (pool == poolsByName_.end()) continue;
    snapshot_.add(allocation);
    noteIdleRate(*pool->second, now);
  }
  cluster_.changes().jobs.insert(entry.job().meta.uid);
  cluster_.changes().note(onlyFirmsUp(entry.allocations, allocations) ? Staleness::Figures
                                                                      : Staleness::Stale);
  entry.allocations = std::move(allocations);
}

void SnapshotUpdater::poolDecided(PoolEntry& entry, const std::vector<std::string>& nodes, Time now) {
  for (const std::string& name : nodes) updateNode(name);
  if (updatePool(entry, now)) queueJobs(true, false, now);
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
