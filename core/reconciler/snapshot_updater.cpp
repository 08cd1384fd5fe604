#include "core/reconciler/snapshot_updater.h"

#include "core/reconciler/observations.h"
#include "lifecycle/idle_spend.h"

namespace trimtab::lifecycle {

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
  sights_.clear();
  for (const auto& [name, entry] : poolsByName_) {
    if (entry->changed || entry->dueAt <= now) roomChanged = updatePool(*entry, now) || roomChanged;
    sights_.push_back(
        {&*entry->book, entry->cloud && !entry->cloud->error.empty(), &entry->resource().status.history});
  }
  queueJobs(roomChanged, rebuilds, now);
  changes = {.staleness = Staleness::Fresh, .poolSet = false};
}

void SnapshotUpdater::resolvePools() {
  poolsByName_.clear();
  poolsByAge_.clear();
  for (auto& [uid, entry] : cluster_.pools()) {
    entry.pool = planner::resolvePool(entry.resource());
    entry.nodes.clear();
    entry.claims.clear();
    entry.changed = true;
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
  if (entry != nullptr) entry->claims = cluster_.claimsOf(entry->job());
  for (const auto& [name, pool] : poolsByName_) {
    std::vector<Claim> own;
    if (entry != nullptr)
      std::ranges::copy_if(entry->claims, std::back_inserter(own),
                           [&](const Claim& claim) { return claim.placement.pool == pool->pool.name; });
    pool->changed = pool->changed || pool->claims[uid] != own;
    pool->claims[uid] = own;
    if (own.empty()) pool->claims.erase(uid);
  }
  if (entry == nullptr) return;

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
    before->nodes.erase(name);
    before->changed = true;
    before->expectations.isHeld(name, false);
    ownerByNode_.erase(known);
  }
  orphanedNodes_.erase(name);
  if (owner != nullptr) {
    ownerByNode_[name] = owner;
    NodeView view = observeNode(cluster_, *node, owner->pool);
    view.held = owner->expectations.isHeld(name, view.held);
    owner->changed = std::exchange(owner->nodes[name], view) != view || owner->changed;
  } else if (node != nullptr && (node->view.held || node->view.retiring)) {
    orphanedNodes_.insert(name);
  }
}

// Returns whether what the pool can offer has changed.
bool SnapshotUpdater::updatePool(PoolEntry& entry, Time now) {
  if (entry.pool.spec.scaling != api::Scaling::Operator || entry.pool.spec.paused) entry.cloud.reset();
  const std::string shortage = shortageOf(entry.resource().status, entry.cloud, now);
  const bool maintained = std::ranges::any_of(
      entry.nodes, [](const auto& each) { return each.second.maintenanceAt.has_value(); });
  const bool changed =
      std::exchange(entry.changed, false) || shortage != entry.book->shortage() || maintained;
  if (changed) {
    std::vector<NodeView> nodes;
    std::vector<Claim> claims;
    for (const auto& [name, view] : entry.nodes) nodes.push_back(view);
    for (const auto& [uid, own] : entry.claims) claims.insert(claims.end(), own.begin(), own.end());
    entry.book.emplace(entry.pool, std::move(nodes), claims, shortage, now + tuning_.maintenanceLead);
    entry.dueAt = {};
  }
  if (entry.cloud) {
    for (InstanceView& instance : entry.cloud->instances)
      instance.elsewhere =
          cluster_.node(instance.name) != nullptr && entry.book->node(instance.name) == nullptr;
  }
  noteIdleRate(entry, now);
  return changed;
}

void SnapshotUpdater::queueJobs(bool waitingJobs, bool allJobs, Time now) {
  const std::set<std::string>& altered = cluster_.changes().alteredNodes;
  if (!waitingJobs && altered.empty()) return;
  const auto isAltered = [&](const std::string& node) { return altered.contains(node); };
  for (JobEntry* entry : cluster_.jobs().unfinished()) {
    const api::JobStatus& status = entry->job().status;
    const api::Attempt* live = status.live();
    if ((waitingJobs && seeksNodes(status)) ||
        (live != nullptr && std::ranges::any_of(live->nodeNames, isAltered))) {
      cluster_.jobs().queue().add(*entry);
    } else if (allJobs) {
      cluster_.jobs().queue().add(*entry, now);
    }
  }
}

void SnapshotUpdater::jobDecided(JobEntry& entry, Time now) {
  cluster_.jobs().reindex(entry, false);
  auto claims = cluster_.claimsOf(entry.job());
  if (claims == entry.claims) return;
  for (const Claim& claim : claims) {
    const auto pool = poolsByName_.find(claim.placement.pool);
    if (pool == poolsByName_.end()) continue;
    pool->second->book->enter(claim);
    pool->second->changed = true;
    noteIdleRate(*pool->second, now);
  }
  cluster_.changes().jobs.insert(entry.job().meta.uid);
  cluster_.changes().note(onlyFirmsUp(entry.claims, claims) ? Staleness::Figures : Staleness::Stale);
  entry.claims = std::move(claims);
}

void SnapshotUpdater::poolDecided(PoolEntry& entry, const std::vector<std::string>& nodes, Time now) {
  for (const std::string& name : nodes) updateNode(name);
  if (updatePool(entry, now)) queueJobs(true, false, now);
}

// A job pays from the moment it takes chips, but its pool's next step may have to wait for a slow call.
void SnapshotUpdater::noteIdleRate(PoolEntry& entry, Time now) const {
  // A batch that fails takes the meter back, so no change is dropped while one is in flight.
  const Time metered = entry.cache.busy() ? Time{} : entry.resource().status.idleMeter.since;
  std::erase_if(entry.idleRates, [&](const RateChange& each) { return each.at < metered; });
  const HourlyRate rate = idleRate(*entry.book, entry.cloud);
  if (entry.idleRates.empty() || entry.idleRates.back().rate != rate) entry.idleRates.push_back({now, rate});
}

}  // namespace trimtab::lifecycle
