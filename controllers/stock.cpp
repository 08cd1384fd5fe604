// The part of Cluster that sorts all nodes, pods and claims into the pools' books.
#include "controllers/cluster.h"
#include "lifecycle/idle_spend.h"

namespace trimtab::controllers {
namespace {

lifecycle::NodeView viewIn(const planner::Pool& pool, const Node& node) {
  lifecycle::NodeView view = node.view;
  view.ready = view.ready && node.chips >= pool.chipsPerNode;
  for (const api::Toleration& toleration : pool.tolerations())
    std::erase_if(view.taints, [&](const api::Taint& taint) { return toleration.tolerates(taint); });
  return view;
}

}  // namespace

void Cluster::takeStock(Time now) {
  std::map<std::string, std::vector<lifecycle::Claim>> claims;
  std::map<std::string, std::vector<Time>> preemptions;
  std::map<std::string, std::vector<api::Attempt>> lateReleases;
  promisedQuota_.clear();
  for (const auto& [uid, entry] : jobs_.all()) {
    const api::JobStatus& status = entry.job().status;
    lifecycle::notePreemptions(status, preemptions);
    lifecycle::noteLateReleases(status, lateReleases);
    if (status.target || lifecycle::isStarting(status)) promisedQuota_[entry.job().meta.space].insert(&entry);
    for (lifecycle::Claim& claim : claimsOf(entry.job()))
      claims[claim.placement.pool].push_back(std::move(claim));
  }
  poolsByName_.clear();
  for (auto& [uid, entry] : pools_) {
    entry.pool = planner::resolvePool(entry.tracked.resource());
    if (entry.pool.spec.scaling != api::Scaling::Operator || entry.pool.spec.paused) entry.cloud.reset();
    entry.preemptions = std::move(preemptions[entry.pool.name]);
    entry.lateReleases = std::move(lateReleases[entry.pool.name]);
    poolsByName_[entry.pool.name] = &entry;
  }

  leftovers_ = {};
  sortNodesIntoPools();
  sights_.clear();
  for (auto& [name, entry] : poolsByName_) {
    writeBook(*entry, claims[name], now);
    noteIdleRate(*entry, now);
    sights_.push_back({&*entry->book, entry->cloud && !entry->cloud->error.empty(),
                       &entry->tracked.resource().status.history});
  }
  sortOwnPods();

  jobs_.findSharedCheckpoints();
  jobs_.wakeEach([&](const api::JobStatus& status) {
    const auto changed = [&](const std::string& node) { return changedNodes_.contains(node); };
    const api::Attempt* live = status.live();
    return lifecycle::seeksNodes(status) ||
           (live != nullptr && std::ranges::any_of(live->nodeNames, changed));
  });
  if (poolsChanged_) jobs_.wakeEach([](const api::JobStatus& status) { return !status.finished(); }, now);
  changedNodes_.clear();
  poolsChanged_ = false;
}

// A node that two pools select belongs to the older, so that it is never promised twice.
void Cluster::sortNodesIntoPools() {
  std::vector<PoolEntry*> byAge;
  byAge.reserve(pools_.size());
  for (auto& [uid, entry] : pools_) byAge.push_back(&entry);
  std::ranges::sort(byAge, {}, [](const PoolEntry* each) {
    return std::tie(each->tracked.resource().meta.created, each->pool.name);
  });
  for (auto older = byAge.begin(); older != byAge.end(); ++older) {
    (*older)->nodes.clear();
    for (auto newer = older + 1; newer != byAge.end(); ++newer)
      planner::checkOverlap((*older)->pool, (*newer)->pool, false);
  }

  for (const auto& [name, node] : nodesByName_) {
    PoolEntry* owner = nullptr;
    for (PoolEntry* entry : byAge) {
      if (!entry->pool.selects(*node->view.labels)) continue;
      if (owner != nullptr) planner::checkOverlap(owner->pool, entry->pool, true);
      if (owner == nullptr) owner = entry;
    }
    if (owner != nullptr) {
      addTenants(owner->pool.name, owner->nodes.emplace_back(viewIn(owner->pool, *node)));
    } else if (node->view.held || node->view.retiring) {
      leftovers_.nodes.push_back(node->view.name);
    }
  }
}

void Cluster::addTenants(const std::string& poolName, lifecycle::NodeView& node) const {
  for (const Tenant* tenant : pods_.on(node.name)) {
    if (tenant->own && claimAccountsFor(*tenant->own, poolName)) continue;
    if (tenant->workload) {
      node.foreignPods = true;
      node.foreignChips += tenant->chips;
      node.strayChips += tenant->own ? tenant->chips : 0;
      node.foreignRequests = node.foreignRequests + tenant->requests;
    } else if (tenant->daemon && !tenant->ended) {
      node.allocatable = *node.allocatable - tenant->requests;
    }
  }
}

void Cluster::sortOwnPods() {
  for (auto& [uid, entry] : pools_) {
    entry.placeholders.clear();
    entry.spentPlaceholders.clear();
  }
  unsettledPods_ = 0;
  pods_.forEachOwn([&](const Pod& pod) {
    const bool unsettled = pod.view.remembered && scope_.covers(pod.space);
    unsettledPods_ += unsettled ? 1 : 0;
    if (unsettled && jobs_.find(pod.jobUid) == nullptr) leftovers_.pods.push_back(pod);
    if (pod.space != scope_.ownNamespace || !pools_.contains(pod.placeholderFor) || pod.view.deleteTime)
      return;
    PoolEntry& entry = pools_.at(pod.placeholderFor);
    const auto host = nodesByName_.find(pod.view.node);
    const bool spent = pod.view.ended || (host != nodesByName_.end() && host->second->view.held);
    (spent ? entry.spentPlaceholders : entry.placeholders).push_back(pod);
    if (!spent && host != nodesByName_.end()) entry.placeholders.back().zone = host->second->view.zone;
  });
}

bool Cluster::claimAccountsFor(const Pod& pod, const std::string& poolName) const {
  const JobEntry* entry = jobs_.find(pod.jobUid);
  const api::Attempt* live = entry != nullptr ? entry->job().status.live() : nullptr;
  return live != nullptr && entry->job().meta.space == pod.space && live->number == pod.view.attempt &&
         (live->placement.pool == poolName || std::ranges::count(live->placement.otherSlices, poolName) > 0);
}

void Cluster::writeBook(PoolEntry& entry, const std::vector<lifecycle::Claim>& claims, Time now) const {
  entry.book.emplace(entry.pool, entry.releases.correct(entry.nodes), claims,
                     lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, now),
                     now + scope_.maintenanceLead);
}

// A job pays from the moment it takes chips, but its pool's next step may have to wait for a slow call.
void Cluster::noteIdleRate(PoolEntry& entry, Time now) const {
  // A batch that fails takes the meter back, so nothing is dropped while one runs.
  const Time metered = entry.tracked.busy() ? Time{} : entry.tracked.resource().status.idleMeter.since;
  std::erase_if(entry.idleRates, [&](const lifecycle::RateChange& each) { return each.at < metered; });
  const HourlyRate rate = lifecycle::idleRate(observe(entry));
  if (entry.idleRates.empty() || entry.idleRates.back().rate != rate) entry.idleRates.push_back({now, rate});
}

void Cluster::rewriteBook(PoolEntry& entry, Time now) {
  std::vector<lifecycle::Claim> claims;
  for (const auto& [uid, job] : jobs_.all()) {
    for (lifecycle::Claim& claim : claimsOf(job.job())) {
      if (claim.placement.pool == entry.pool.name) claims.push_back(std::move(claim));
    }
  }
  writeBook(entry, claims, now);
}

}  // namespace trimtab::controllers
