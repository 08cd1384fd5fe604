#include "core/scheduler/pool_snapshot.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "core/scheduler/packing.h"

namespace trimtab::core {

int PoolSnapshot::Shortfall::count() const {
  int total = 0;
  for (const auto& [zone, nodes] : missing) total += nodes;
  return total;
}

void PoolSnapshot::setNode(const NodeView& node) {
  auto place = std::ranges::lower_bound(nodes_, node.name, {}, &NodeView::name);
  const bool known = place != nodes_.end() && place->name == node.name;
  if (known && *place == node) return;
  liftReservations();
  if (known) {
    unindexNode(*place);
    *place = node;
  } else {
    place = nodes_.insert(place, node);
  }
  indexNode(*place);
}

void PoolSnapshot::removeNode(const std::string& name) {
  const NodeView* gone = node(name);
  if (gone == nullptr) return;
  liftReservations();
  unindexNode(*gone);
  nodes_.erase(nodes_.begin() + (gone - nodes_.data()));
}

void PoolSnapshot::setAllocations(const std::string& jobUid, const SharedAllocations& allocations) {
  const auto known = jobs_.find(jobUid);
  const auto isSame = [](const Entry& entry, const SharedAllocation& other) {
    return entry.allocation == other || *entry.allocation == *other;
  };
  if (known == jobs_.end() ? allocations.empty() : std::ranges::equal(known->second, allocations, isSame))
    return;
  Entries entries;
  for (const SharedAllocation& allocation : allocations) entries.emplace_back(allocation);
  replace(jobUid, std::move(entries));
}

void PoolSnapshot::setSupply(Supply supply) {
  changed_ = changed_ || supply.shortage != supply_.shortage || supply.queues != supply_.queues ||
             supply.requests != supply_.requests || supply.repellentPending != supply_.repellentPending;
  if (changed_) outlook_.noteChange();
  supply_ = std::move(supply);
}

void PoolSnapshot::setHorizon(Time horizon) {
  horizon_ = horizon;
  for (const NodeView& node : nodes_) {
    if (!node.maintenanceAt || isLeaving(node) == leaving_.contains(node.name)) continue;
    liftReservations();
    unindexNode(node);
    indexNode(node);
  }
}

// Reservations that have their nodes keep them if they can. The rest are packed in the order they came,
// except that a capacity request comes last, or it would take the nodes that an earlier one has just been
// given.
bool PoolSnapshot::repack() {
  if (!changed_) return false;
  liftReservations();
  std::vector<Entry*> reservations;
  for (auto uid = reservingJobs_.begin(); uid != reservingJobs_.end();
       uid = reservingJobs_.upper_bound(*uid)) {
    for (Entry& entry : jobs_.at(*uid)) {
      if (entry.allocation->isReservation()) reservations.push_back(&entry);
    }
  }
  std::ranges::sort(reservations, {}, [](const Entry* each) {
    return std::tuple(each->allocation->nodeNames.empty(), each->allocation->standing,
                      each->allocation->since, std::string_view(each->allocation->jobUid));
  });

  std::vector<Entry*> waiting;
  for (Entry* entry : reservations) {
    if (!tryToBind(*entry)) waiting.push_back(entry);
  }
  shortfall_ = {};
  for (Entry* entry : waiting) pack(*entry, shortfall_);
  changed_ = false;
  return true;
}

PoolSnapshot::Undo PoolSnapshot::add(const SharedAllocation& allocation) {
  Undo before = save(allocation->jobUid);
  Entries& entries = jobs_[allocation->jobUid];
  const auto queued = std::ranges::find_if(entries, isQueued);
  if ((queued != entries.end()) != allocation->isQueued()) ++turnover_;
  if (queued != entries.end()) {
    unlink(*queued);
    entries.erase(queued);
  }
  Entry& entry = entries.emplace_back(allocation);
  link(entry);
  if (Shortfall ignored; allocation->isReservation() && !tryToBind(entry)) pack(entry, ignored);
  changed_ = true;
  return before;
}

PoolSnapshot::Undo PoolSnapshot::remove(const std::string& jobUid) {
  Undo before = save(jobUid);
  replace(jobUid, {});
  return before;
}

void PoolSnapshot::undo(Undo change) {
  replace(change.jobUid_, std::move(change.entries_));
  index_.keepPlanned(change.plannedNodes_);
  changed_ = change.changed_;
}

PoolSnapshot::Undo PoolSnapshot::save(const std::string& jobUid) const {
  Undo saved;
  saved.jobUid_ = jobUid;
  if (const auto known = jobs_.find(jobUid); known != jobs_.end()) saved.entries_ = known->second;
  saved.plannedNodes_ = index_.plannedCount();
  saved.changed_ = changed_;
  return saved;
}

void PoolSnapshot::replace(const std::string& jobUid, Entries entries) {
  Entries& own = jobs_[jobUid];
  if (std::ranges::any_of(own, isQueued) != std::ranges::any_of(entries, isQueued)) ++turnover_;
  for (const Entry& entry : own) unlink(entry);
  own = std::move(entries);
  for (const Entry& entry : own) link(entry);
  if (own.empty()) jobs_.erase(jobUid);
  changed_ = true;
}

void PoolSnapshot::link(const Entry& entry) {
  const Allocation& allocation = *entry.allocation;
  outlook_.noteChange();
  if (entry.nodes.empty()) queue_.add(allocation);
  if (allocation.isReservation()) {
    reservingJobs_.insert(allocation.jobUid);
    reservedNodes_.insert(allocation.nodeNames.begin(), allocation.nodeNames.end());
  }
  if (allocation.isAttempt()) {
    ++attempts_;
    ++attemptsByPriority_[allocation.priority];
    ++attemptsByNodes_[allocation.placement.nodes];
  }
  if (!allocation.provisioningRequest.empty()) requestingJobs_.insert(allocation.jobUid);
  if (!allocation.vacates.empty()) vacating_.insert(allocation.vacates);
  for (const std::string& key : entry.nodes) {
    index_.assign(key, allocation);
    lifted_ = lifted_ && !allocation.isReservation();
    if (!entry.bound) continue;
    busyChips_ -= busyChipsOn(key);
    boundByNode_[key].push_back(&allocation);
    busyChips_ += busyChipsOn(key);
  }
}

void PoolSnapshot::unlink(const Entry& entry) {
  const Allocation& allocation = *entry.allocation;
  outlook_.noteChange();
  queue_.remove(allocation);
  if (allocation.isReservation()) {
    reservingJobs_.erase(reservingJobs_.find(allocation.jobUid));
    for (const std::string& name : allocation.nodeNames) reservedNodes_.erase(reservedNodes_.find(name));
  }
  if (allocation.isAttempt()) {
    --attempts_;
    if (--attemptsByPriority_[allocation.priority] == 0) attemptsByPriority_.erase(allocation.priority);
    --attemptsByNodes_[allocation.placement.nodes];
  }
  if (!allocation.provisioningRequest.empty()) requestingJobs_.erase(requestingJobs_.find(allocation.jobUid));
  if (!allocation.vacates.empty()) vacating_.erase(vacating_.find(allocation.vacates));
  for (const std::string& key : entry.nodes) {
    index_.unassign(key, allocation);
    if (!entry.bound) continue;
    busyChips_ -= busyChipsOn(key);
    auto& bound = boundByNode_[key];
    std::erase(bound, &allocation);
    if (bound.empty()) boundByNode_.erase(key);
    busyChips_ += busyChipsOn(key);
  }
}

void PoolSnapshot::liftReservations() {
  outlook_.noteChange();
  changed_ = true;
  if (std::exchange(lifted_, true)) return;
  for (const std::string& uid : std::set(reservingJobs_.begin(), reservingJobs_.end())) {
    for (Entry& entry : jobs_.at(uid)) {
      if (!entry.allocation->isReservation()) continue;
      unlink(entry);
      entry = Entry(entry.allocation);
      link(entry);
    }
  }
  index_.keepPlanned(0);
}

// The names of a multislice gang include those of the other pools' nodes.
bool PoolSnapshot::tryToBind(Entry& entry) {
  const Allocation& allocation = *entry.allocation;
  std::vector<std::string> own = allocation.nodeNames;
  std::erase_if(own, [&](const std::string& name) { return index_.find(name) == nullptr; });
  const auto hasRoom = [&](const std::string& name) {
    return index_.find(name)->hasRoom(requestOf(allocation));
  };
  if (std::ssize(own) != allocation.placement.nodes || !std::ranges::all_of(own, hasRoom) ||
      shouldFollowPlaceholder(allocation))
    return false;
  unlink(entry);
  entry.nodes = allocation.nodeNames;
  entry.bound = true;
  entry.granted = std::move(own);
  link(entry);
  return true;
}

// The scheduler may put a placeholder on another empty node than the one that it was meant for.
bool PoolSnapshot::shouldFollowPlaceholder(const Allocation& allocation) const {
  const auto isUnheld = [&](const std::string& name) {
    const NodeView* own = node(name);
    return own != nullptr && own->parking != Parking::Parked && !own->occupied;
  };
  const auto isSpare = [&](const auto& each) {
    const NodeInfo& other = each.second;
    return other.isParked() && !isAllocated(other.key()) && other.hasRoom(requestOf(allocation));
  };
  return pool_->traits.unpinned && std::ranges::any_of(allocation.nodeNames, isUnheld) &&
         std::ranges::any_of(index_.all(), isSpare);
}

void PoolSnapshot::pack(Entry& entry, Shortfall& shortfall) {
  const Allocation& allocation = *entry.allocation;
  const Packing packing = allocation.vacates.empty()
                              ? packAroundClaims(*this, allocation)
                              : packAwayFrom(*this, requestOf(allocation), allocation.vacates);
  if (!packing.needsAtMost(nodesLeftToAdd())) return;

  const auto emptyNodes = std::ranges::count_if(
      packing.nodes, [](const NodeInfo* each) { return !each->planned() && each->loads().empty(); });
  unlink(entry);
  for (const NodeInfo* node : packing.nodes) entry.nodes.push_back(node->key());
  for (int count = 0; count < packing.newNodes; ++count) entry.nodes.push_back(index_.plan(packing.zone));
  link(entry);

  if (packing.newNodes == 0 && std::ranges::none_of(packing.nodes, &NodeInfo::planned)) {
    entry.granted = entry.nodes;
  } else if (allocation.stage == Allocation::Stage::Reserved && packing.newNodes > 0) {
    shortfall.missing[packing.zone] += packing.newNodes;
    shortfall.largest = shortfall.largest.atLeast(allocation.demand.requests);
    if (emptyNodes > 0) shortfall.gathered[packing.zone] += static_cast<int>(emptyNodes);
    shortfall.zoneByJob[allocation.jobUid] = packing.zone;
    if (!allocation.standing)
      shortfall.since = std::min(allocation.since, shortfall.since.value_or(allocation.since));
  }
}

bool PoolSnapshot::isLeaving(const NodeView& node) const {
  return node.ready && node.maintenanceAt && node.maintenanceAt <= horizon_;
}

void PoolSnapshot::indexNode(const NodeView& node) {
  busyChips_ += busyChipsOn(node.name);
  if (isLeaving(node)) leaving_.insert(node.name);
  if (isLeaving(node) || node.cordoned) barred_.insert(node.name);
  if (!node.ready || node.retiring || barred_.contains(node.name)) return;
  index_.insert(node);
  if (const auto bound = boundByNode_.find(node.name); bound != boundByNode_.end()) {
    for (const Allocation* allocation : bound->second) index_.assign(node.name, *allocation);
  }
}

void PoolSnapshot::unindexNode(const NodeView& node) {
  busyChips_ -= busyChipsOn(node.name);
  leaving_.erase(node.name);
  barred_.erase(node.name);
  index_.erase(node.name);
}

int PoolSnapshot::busyChipsOn(const std::string& name) const {
  const NodeView* view = node(name);
  if (view == nullptr) return 0;
  int chips = view->foreignChips - view->strayChips;
  if (const auto bound = boundByNode_.find(name); bound != boundByNode_.end()) {
    // A job's allocations use the node one after the other, so only its largest counts.
    const std::vector<const Allocation*>& all = bound->second;
    for (auto each = all.begin(); each != all.end(); ++each) {
      int counted = 0;
      for (const Allocation* earlier : std::span(all.begin(), each)) {
        if (earlier->jobUid == (*each)->jobUid) counted = std::max(counted, earlier->placement.chipsPerPod());
      }
      chips += std::max(0, (*each)->placement.chipsPerPod() - counted);
    }
  }
  return std::min(chips, pool_->chipsPerNode);
}

const NodeView* PoolSnapshot::node(const std::string& name) const {
  const auto found = std::ranges::lower_bound(nodes_, name, {}, &NodeView::name);
  return found != nodes_.end() && found->name == name ? &*found : nullptr;
}

FreeNodeIndex::Nodes PoolSnapshot::nodesOf(const std::string& jobUid) const {
  FreeNodeIndex::Nodes own;
  const auto known = jobs_.find(jobUid);
  if (known == jobs_.end()) return own;
  for (const Entry& entry : known->second) {
    for (const std::string& key : entry.nodes) {
      if (const NodeInfo* node = index_.find(key)) own.push_back(node);
    }
  }
  std::ranges::sort(own, {}, &NodeInfo::key);
  own.erase(std::ranges::unique(own).begin(), own.end());
  return own;
}

std::vector<std::string> PoolSnapshot::grantedTo(const std::string& jobUid) const {
  const auto known = jobs_.find(jobUid);
  return known != jobs_.end() ? known->second.back().granted : std::vector<std::string>{};
}

bool PoolSnapshot::hasRoomFor(const std::string& jobUid) const {
  const auto known = jobs_.find(jobUid);
  return known != jobs_.end() && known->second.back().allocation->isReservation() &&
         !known->second.back().nodes.empty();
}

const Allocation* PoolSnapshot::attemptOf(const std::string& jobUid) const {
  const auto known = jobs_.find(jobUid);
  if (known == jobs_.end()) return nullptr;
  const auto found =
      std::ranges::find_if(known->second, [](const Entry& each) { return each.allocation->isAttempt(); });
  return found == known->second.end() ? nullptr : found->allocation.get();
}

std::vector<const Allocation*> PoolSnapshot::attemptsOnLeavingNodes() const {
  std::vector<const Allocation*> found;
  for (const std::string& name : leaving_) {
    const auto bound = boundByNode_.find(name);
    if (bound == boundByNode_.end()) continue;
    for (const Allocation* each : bound->second) {
      if (each->isAttempt() && std::ranges::count(found, each) == 0) found.push_back(each);
    }
  }
  return found;
}

std::vector<const Allocation*> PoolSnapshot::requesters() const {
  std::vector<const Allocation*> found;
  for (auto uid = requestingJobs_.begin(); uid != requestingJobs_.end();
       uid = requestingJobs_.upper_bound(*uid)) {
    for (const Entry& entry : jobs_.at(*uid)) {
      if (!entry.allocation->provisioningRequest.empty()) found.push_back(entry.allocation.get());
    }
  }
  return found;
}

bool PoolSnapshot::isAllocated(const std::string& node) const {
  const NodeInfo* info = index_.find(node);
  return boundByNode_.contains(node) || reservedNodes_.contains(node) || queue_.isBeingCleared(node) ||
         (info != nullptr && !info->loads().empty());
}

bool PoolSnapshot::needsHold(const std::string& node) const {
  if (pool_->traits.unpinned) return false;
  const bool placeholders = pool_->traits.usesPlaceholders;
  // A placeholder would otherwise settle on a node that no job may use, and bring no new one.
  if (placeholders && !shortfall_.missing.empty() && isSpurned(node)) return true;
  // Another job's placeholder could also slip in ahead of the pods of an attempt that is starting.
  const auto holds = [&](const Allocation* each) {
    return (each->isReservation() && !each->unpinned) ||
           (placeholders && each->stage == Allocation::Stage::Starting);
  };
  const auto bound = boundByNode_.find(node);
  return bound != boundByNode_.end() && std::ranges::any_of(bound->second, holds);
}

bool PoolSnapshot::isSpurned(const std::string& node) const {
  const NodeInfo* info = index_.find(node);
  return leaving_.contains(node) || (info != nullptr && info->view().expiresAt && info->loads().empty());
}

int PoolSnapshot::nodesLeftIn(const std::string& zone) const {
  const auto limit = pool_->spec.maxNodesPerZone;
  if (!limit || pool_->isSlice()) return std::numeric_limits<int>::max();
  const auto leftIn = [&](const std::string& name) {
    const auto usable = index_.zones().find(name);
    const auto barred =
        std::ranges::count_if(barred_, [&](const std::string& each) { return node(each)->zone == name; });
    return std::max(
        0, *limit -
               static_cast<int>(barred + (usable != index_.zones().end() ? std::ssize(usable->second) : 0)));
  };
  if (!zone.empty() || pool_->zones.empty()) return leftIn(zone);
  return leftIn(std::ranges::max(pool_->zones, {}, leftIn));
}

double PoolSnapshot::exposure() const {
  double sum = 0;
  for (const auto& [nodes, attempts] : attemptsByNodes_) sum += attempts * planner::exposureOf(nodes);
  return sum;
}

int PoolSnapshot::spareChips() const {
  int spare = nodesLeftToAdd() * pool_->chipsPerNode;
  for (const auto& [key, node] : index_.all()) spare += std::max(0, node.freeChips());
  return spare;
}

int PoolSnapshot::nodesLeftFor(const Request& request) const {
  return std::max(0, nodesLeftToAdd() - queue_.newNodesClaimed(request, index_));
}

// Nodes that are booting, rebooting or retiring do not count against the limit, as they will serve or make
// way.
int PoolSnapshot::nodesLeftToAdd() const {
  if (!pool_->traits.elastic || !supply_.shortage.empty()) return 0;
  return std::max(0, pool_->maxNodes - static_cast<int>(index_.all().size() + barred_.size()));
}

}  // namespace trimtab::core
