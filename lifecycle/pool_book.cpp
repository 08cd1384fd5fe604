#include "lifecycle/pool_book.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::lifecycle {
namespace {

using Stage = Claim::Stage;

bool isTarget(const Claim& claim) { return claim.stage == Stage::Unchecked || claim.stage == Stage::Target; }

// A job's attempt and its target take turns on a node, so they count once.
void raiseTo(int& chips, int least) { chips = std::max(chips, least); }

}  // namespace

std::vector<Claim> claimsOf(const api::TrainingJob& job, int priority) {
  std::vector<Claim> claims;
  if (const auto& queued = job.status.queued) {
    claims.push_back({job.meta.uid,
                      {.pool = queued->pool, .chips = queued->chips},
                      {},
                      queued->since,
                      queued->overdue ? Stage::Overdue : Stage::Queued,
                      priority});
  }
  if (const api::Attempt* live = job.status.live()) {
    claims.push_back({job.meta.uid, live->placement, live->nodeNames, live->startTime,
                      live->runningTime ? Stage::Running : Stage::Starting});
  }
  if (const auto& target = job.status.target) {
    claims.push_back({job.meta.uid, target->placement, target->nodeNames, target->since,
                      target->checked ? Stage::Target : Stage::Unchecked});
  }
  return claims;
}

PoolBook::PoolBook(const planner::Pool& pool, std::vector<NodeView> nodes, std::vector<Claim> claims,
                   std::string shortage)
    : pool_(&pool), nodes_(std::move(nodes)), shortage_(std::move(shortage)) {
  std::ranges::sort(nodes_, {}, &NodeView::name);
  for (const NodeView& node : nodes_) {
    if (!node.ready || node.cordoned || node.retiring) continue;
    slotByName_[node.name] = slots_.size();
    slots_.push_back({node.name, node.zone, node.foreignChips, node.foreignPods});
  }

  // Attempts, then targets that have their nodes, then the rest in the order they came.
  std::ranges::sort(claims, {}, [](const Claim& claim) {
    return std::tuple(isTarget(claim), claim.nodeNames.empty(), claim.since, claim.jobUid);
  });
  std::vector<const Claim*> waiting;
  for (const Claim& claim : claims) {
    if (claim.stage < Stage::Unchecked) {
      queue_.push_back(claim);
      continue;
    }
    admitted_.insert(claim.jobUid);
    if (!isTarget(claim) || stillFits(claim)) {
      enterPinned(claim);
    } else {
      waiting.push_back(&claim);
    }
  }
  for (const Claim* claim : waiting) enterWaiting(*claim);
}

const NodeView* PoolBook::node(const std::string& name) const {
  const auto found = std::ranges::lower_bound(nodes_, name, {}, &NodeView::name);
  return found != nodes_.end() && found->name == name ? &*found : nullptr;
}

int PoolBook::freeChips(const Slot& slot, const std::string& jobUid) const {
  int free = pool_->chipsPerNode - slot.foreignChips;
  for (const auto& [uid, chips] : slot.chipsByJob) free -= uid == jobUid ? 0 : chips;
  return free;
}

// Nodes that are booting, rebooting or retiring do not count against the limit: they will serve, or make way.
int PoolBook::nodesLeftToAdd() const {
  if (pool_->spec.scaling == api::Scaling::Fixed || !shortage_.empty()) return 0;
  const auto cordoned = std::ranges::count_if(nodes_, &NodeView::cordoned);
  return std::max(0, pool_->maxNodes - static_cast<int>(slots_.size()) - static_cast<int>(cordoned));
}

PoolBook::Packing PoolBook::pack(const std::string& jobUid, const api::Placement& placement) const {
  // Nodes that exist, then the job's own, then the fullest, which lets others empty.
  const auto preference = [&](std::size_t index) {
    const Slot& slot = slots_[index];
    return std::tuple(slot.name.empty(), !slot.chipsByJob.contains(jobUid), freeChips(slot, jobUid), index);
  };
  std::map<std::string, std::vector<std::size_t>> byZone;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (freeChips(slots_[index], jobUid) >= placement.chipsPerPod())
      byZone[slots_[index].zone].push_back(index);
  }

  Packing best{.newNodes = placement.nodes};
  for (auto& [zone, slots] : byZone) {
    std::ranges::sort(slots, {}, preference);
    slots.resize(std::min(slots.size(), static_cast<std::size_t>(placement.nodes)));
    const int newNodes = placement.nodes - static_cast<int>(slots.size());
    if (newNodes < best.newNodes ||
        (newNodes == best.newNodes && preference(slots.front()) < preference(best.slots.front()))) {
      best = {slots, zone, newNodes};
    }
  }
  return best;
}

bool PoolBook::stillFits(const Claim& claim) const {
  return !claim.nodeNames.empty() && std::ranges::all_of(claim.nodeNames, [&](const std::string& name) {
    return slotByName_.contains(name) &&
           freeChips(slots_[slotByName_.at(name)], claim.jobUid) >= claim.placement.chipsPerPod();
  });
}

void PoolBook::enterPinned(const Claim& claim) {
  // On an autoscaled pool, another job's placeholder could otherwise slip in ahead of the pods.
  const bool hold =
      isTarget(claim) || (claim.stage == Stage::Starting && pool_->spec.scaling == api::Scaling::Autoscaler);
  for (const std::string& name : claim.nodeNames) {
    claimed_.insert(name);
    if (hold) holds_.insert(name);
    raiseTo(chargedByNode_[name][claim.jobUid], claim.placement.chipsPerPod());
    if (slotByName_.contains(name))
      raiseTo(slots_[slotByName_.at(name)].chipsByJob[claim.jobUid], claim.placement.chipsPerPod());
  }
  if (isTarget(claim)) granted_[claim.jobUid] = claim.nodeNames;
  attempts_ += isTarget(claim) ? 0 : 1;
}

void PoolBook::enterWaiting(const Claim& claim) {
  Packing packing = pack(claim.jobUid, claim.placement);
  if (packing.newNodes > nodesLeftToAdd()) return;
  for (int count = 0; count < packing.newNodes; ++count) {
    packing.slots.push_back(slots_.size());
    slots_.push_back({.zone = packing.zone});
  }

  std::vector<std::string> names;
  int emptyNodes = 0;
  for (const std::size_t index : packing.slots) {
    Slot& slot = slots_[index];
    if (!slot.name.empty()) {
      names.push_back(slot.name);
      claimed_.insert(slot.name);
      emptyNodes += slot.chipsByJob.empty() ? 1 : 0;
    }
    raiseTo(slot.chipsByJob[claim.jobUid], claim.placement.chipsPerPod());
  }
  if (names.size() == packing.slots.size()) {
    granted_[claim.jobUid] = names;
  } else if (claim.stage == Stage::Target && packing.newNodes > 0) {
    missing_[packing.zone] += packing.newNodes;
    gathered_ += emptyNodes;
    waitingSince_ = std::min(claim.since, waitingSince_.value_or(claim.since));
  }
}

// The queue is oldest first. Of the job's equals, only larger ones before it count.
bool PoolBook::mustYield(const std::string& jobUid, int chips, int priority) const {
  if (admitted_.contains(jobUid)) return false;
  bool older = true;
  for (const Claim& claim : queue_) {
    older = older && claim.jobUid != jobUid;
    const bool starving = older && claim.stage == Stage::Overdue && claim.placement.chips > chips;
    if (claim.priority > priority || (claim.priority == priority && starving)) return true;
  }
  return false;
}

planner::Room PoolBook::roomFor(const std::string& jobUid, const api::Placement& placement,
                                int priority) const {
  const Packing packing = pack(jobUid, placement);
  const bool fixed = pool_->spec.scaling == api::Scaling::Fixed;
  const auto keptUpByOthers = [&](std::size_t index) {
    const Slot& slot = slots_[index];
    return slot.foreignPods || slot.chipsByJob.size() > slot.chipsByJob.count(jobUid);
  };
  planner::Room room{
      .newNodes = packing.newNodes,
      .shared = fixed || (packing.newNodes == 0 && std::ranges::all_of(packing.slots, keptUpByOthers))};

  if (pool_->spec.paused) {
    room.why = "the pool is paused";
  } else if (packing.newNodes <= nodesLeftToAdd()) {
    if (!mustYield(jobUid, placement.chips, priority)) return room;
    room.full = true;
    room.why = "what comes free is kept for a job of higher priority, or one that has waited longer";
  } else if (!shortage_.empty()) {
    room.why = shortage_;
  } else {
    room.full = true;
    room.why =
        fmt::format("the pool is full: {} needed in one zone and {} free, and {}",
                    counted(placement.nodes, "node"), packing.slots.size(),
                    fixed ? "its scaling is Fixed" : fmt::format("its maxNodes is {}", pool_->maxNodes));
  }
  room.obstacle = planner::Obstacle::Unavailable;
  return room;
}

std::vector<std::string> PoolBook::grantedTo(const std::string& jobUid) const {
  return granted_.contains(jobUid) ? granted_.at(jobUid) : std::vector<std::string>{};
}

int PoolBook::missingCount() const {
  int count = 0;
  for (const auto& [zone, nodes] : missing_) count += nodes;
  return count;
}

int PoolBook::spareChips() const {
  int spare = nodesLeftToAdd() * pool_->chipsPerNode;
  for (const Slot& slot : slots_) spare += std::max(0, freeChips(slot, ""));
  return spare;
}

int PoolBook::busyChips() const {
  int busy = 0;
  for (const NodeView& node : nodes_) {
    int chips = node.foreignChips;
    if (chargedByNode_.contains(node.name)) {
      for (const auto& [uid, charged] : chargedByNode_.at(node.name)) chips += charged;
    }
    busy += std::min(chips, pool_->chipsPerNode);
  }
  return busy;
}

}  // namespace trimtab::lifecycle
