#include "lifecycle/pool_book.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/text.h"
#include "planner/pod_fit.h"

namespace trimtab::lifecycle {
namespace {

using Stage = Claim::Stage;

bool isTarget(const Claim& claim) { return claim.stage == Stage::Unchecked || claim.stage == Stage::Target; }

const api::Taint* untolerated(const NodeView& node, const api::Demand& demand) {
  const auto taint = std::ranges::find_if(node.taints, [&](const api::Taint& each) {
    return std::ranges::none_of(demand.tolerations,
                                [&](const api::Toleration& own) { return own.tolerates(each); });
  });
  return taint == node.taints.end() ? nullptr : &*taint;
}

std::optional<std::string> mismatch(const NodeView& node, const api::Demand& demand) {
  if (node.allocatable && !demand.requests.fitsIn(*node.allocatable)) {
    return fmt::format("the pod requests {}, and its nodes have {} to give; lower the template's resources",
                       describe(demand.requests), describe(*node.allocatable));
  }
  if (const api::Taint* taint = untolerated(node, demand)) {
    return fmt::format("its nodes have the taint {}={}:{}; add it to the pool's spec.tolerations", taint->key,
                       taint->value, taint->effect);
  }
  const api::NodeRule* broken = node.labels ? planner::brokenRule(demand, *node.labels) : nullptr;
  return broken == nullptr ? std::nullopt : std::optional("its nodes do not match " + broken->source);
}

}  // namespace

PoolBook::PoolBook(const planner::Pool& pool, std::vector<NodeView> nodes, const std::vector<Claim>& claims,
                   std::string shortage, Time horizon)
    : pool_(&pool), nodes_(std::move(nodes)), shortage_(std::move(shortage)) {
  if (!std::ranges::is_sorted(nodes_, {}, &NodeView::name)) std::ranges::sort(nodes_, {}, &NodeView::name);
  slots_.reserve(nodes_.size());
  std::vector<std::string> leaving;
  for (const NodeView& node : nodes_) {
    const bool leaves = node.ready && node.maintenanceAt && node.maintenanceAt <= horizon;
    if (leaves) leaving.push_back(node.name);
    busyChips_ += busyChipsOn(node.name);
    barred_ += leaves || node.cordoned ? 1 : 0;
    if (!node.ready || node.cordoned || node.retiring || leaves) continue;
    slotByName_[node.name] = addSlot(node);
  }

  // Attempts, then targets that have their nodes, then the rest in the order they came.
  std::vector<const Claim*> ordered;
  std::ranges::transform(claims, std::back_inserter(ordered), [](const Claim& claim) { return &claim; });
  std::ranges::sort(ordered, {}, [](const Claim* claim) {
    return std::tuple(isTarget(*claim), claim->nodeNames.empty(), claim->since,
                      std::string_view(claim->jobUid));
  });
  std::vector<const Claim*> waiting;
  for (const Claim* claim : ordered) {
    if (isTarget(*claim) && !stillFits(*claim)) {
      waiting.push_back(claim);
      if (!claim->vacates.empty()) vacating_.insert(claim->vacates);
    } else if (claim->stage < Stage::Unchecked) {
      queue_.push_back(*claim);
    } else {
      enterPinned(*claim);
    }
  }
  for (const Claim* claim : waiting) enterWaiting(*claim);
  // Or placeholders would settle on them, and bring no new nodes.
  if (!missing_.empty() && pool.spec.scaling == api::Scaling::Autoscaler)
    holds_.insert(leaving.begin(), leaving.end());
}

void PoolBook::enter(const Claim& claim) {
  const auto queued = std::ranges::find(queue_, claim.jobUid, &Claim::jobUid);
  if (queued != queue_.end()) queue_.erase(queued);
  if (claim.stage < Stage::Unchecked) {
    queue_.insert(std::ranges::upper_bound(queue_, claim.since, {}, &Claim::since), claim);
    return;
  }
  granted_.erase(claim.jobUid);
  if (isTarget(claim) && !stillFits(claim)) return enterWaiting(claim);
  enterPinned(claim);
}

const NodeView* PoolBook::node(const std::string& name) const {
  const auto found = std::ranges::lower_bound(nodes_, name, {}, &NodeView::name);
  return found != nodes_.end() && found->name == name ? &*found : nullptr;
}

PoolBook::Shelf::value_type PoolBook::shelfPlaceOf(std::size_t index) const {
  return {slots_[index].node.name.empty(), freeChips(slots_[index], ""), index};
}

std::size_t PoolBook::addSlot(NodeView node) {
  Shelf& shelf = shelfByZone_[node.zone];
  slots_.push_back({std::move(node)});
  shelf.insert(shelfPlaceOf(slots_.size() - 1));
  return slots_.size() - 1;
}

std::vector<std::size_t> PoolBook::fullest(const Shelf& shelf, bool unnamed, int chips, int count,
                                           const std::function<bool(std::size_t)>& wanted) {
  std::vector<std::size_t> found;
  for (auto place = shelf.lower_bound({unnamed, chips, 0});
       place != shelf.end() && std::get<0>(*place) == unnamed && std::ssize(found) < count; ++place) {
    if (wanted(std::get<2>(*place))) found.push_back(std::get<2>(*place));
  }
  return found;
}

// A job's attempt and its target take turns on a node, so they count once.
void PoolBook::add(std::size_t index, const Claim& claim) {
  Slot& slot = slots_[index];
  Shelf& shelf = shelfByZone_.at(slot.node.zone);
  auto place = shelf.extract(shelfPlaceOf(index));
  if (!slot.loadByJob.contains(claim.jobUid)) slotsByJob_[claim.jobUid].push_back(index);
  Load& load = slot.loadByJob[claim.jobUid];
  const api::Requests requests = load.demand.requests.atLeast(claim.demand.requests);
  load = {std::max(load.chips, claim.placement.chipsPerPod()), claim.demand, load.movable && claim.movable,
          std::max(load.eta, claim.eta.value_or(claim.since))};
  load.demand.requests = requests;
  place.value() = shelfPlaceOf(index);
  shelf.insert(std::move(place));
}

int PoolBook::freeChips(const Slot& slot, const std::string& jobUid) const {
  int free = pool_->chipsPerNode - slot.node.foreignChips;
  for (const auto& [uid, load] : slot.loadByJob) free -= uid == jobUid ? 0 : load.chips;
  return free;
}

bool PoolBook::hasRoom(const Slot& slot, const std::string& jobUid, int chips,
                       const api::Demand& demand) const {
  if (freeChips(slot, jobUid) < chips || mismatch(slot.node, demand)) return false;
  api::Requests all = slot.node.foreignRequests + demand.requests;
  for (const auto& [uid, load] : slot.loadByJob) {
    if (uid != jobUid) all = all + load.demand.requests;
  }
  const auto& most = slot.node.allocatable ? slot.node.allocatable : pool_->host;
  return !most || demand.requests.fitsIn(*most - all + demand.requests);
}

// Nodes that are booting, rebooting or retiring do not count against the limit: they will serve, or make way.
int PoolBook::nodesLeftToAdd() const {
  if (pool_->spec.scaling == api::Scaling::Fixed || !shortage_.empty()) return 0;
  return std::max(0, pool_->maxNodes - static_cast<int>(slots_.size()) - barred_);
}

// New nodes are taken to be like every one that is there.
Result<std::vector<std::string>> PoolBook::zonesToGrowIn(const api::Demand& demand) const {
  const auto tainted = [&](const NodeView& node) { return untolerated(node, demand) != nullptr; };
  if (!nodes_.empty() && std::ranges::all_of(nodes_, tainted)) return fail(*mismatch(nodes_.front(), demand));
  auto zones = planner::zonesForNewNode(demand, *pool_);
  for (const auto& [name, index] : slotByName_) {
    const NodeView& node = slots_[index].node;
    if (node.allocatable && !demand.requests.fitsIn(*node.allocatable)) return fail(*mismatch(node, demand));
    if (!zones || demand.nodeRules.empty()) break;
    zones = planner::zonesForNewNode(demand, *pool_, node.labels.get());
  }
  return zones;
}

std::optional<std::string> PoolBook::objectionTo(const api::Demand& demand) const {
  const auto zones = zonesToGrowIn(demand);
  std::optional<std::string> why;
  if (!zones) why = zones.error().message;
  if (zones && pool_->spec.scaling != api::Scaling::Fixed) return std::nullopt;
  for (const NodeView& node : nodes_) {
    why = mismatch(node, demand);
    if (!why) break;
  }
  return why;
}

PoolBook::Packing PoolBook::pack(const std::string& jobUid, const api::Placement& placement,
                                 const api::Demand& demand) const {
  // Nodes that exist, then the job's own, then the fullest, which lets others empty.
  const auto preference = [&](std::size_t index) {
    const Slot& slot = slots_[index];
    return std::tuple(slot.node.name.empty(), !slot.loadByJob.contains(jobUid), freeChips(slot, jobUid),
                      index);
  };
  const auto zones = zonesToGrowIn(demand).value_or(std::vector<std::string>{});
  const auto mayGrowIn = [&](const std::string& zone) {
    return std::ranges::count(zones, "") + std::ranges::count(zones, zone) > 0;
  };
  const auto suits = [&](std::size_t index) {
    const NodeView& node = slots_[index].node;
    return hasRoom(slots_[index], jobUid, placement.chipsPerPod(), demand) &&
           (!node.name.empty() || mayGrowIn(node.zone));
  };
  const auto suitsAndIsOthers = [&](std::size_t index) {
    return !slots_[index].loadByJob.contains(jobUid) && suits(index);
  };
  std::vector<std::size_t> own;
  if (const auto found = slotsByJob_.find(jobUid); found != slotsByJob_.end())
    std::ranges::copy_if(found->second, std::back_inserter(own), suits);
  const auto isBesideFirst = [&](std::size_t index) {
    return !slots_[index].node.name.empty() && slots_[index].node.zone == slots_[own.front()].node.zone;
  };
  // No other slot could come before these, which spares every running job the search.
  const bool ownSuffice = std::ssize(own) >= placement.nodes && std::ranges::all_of(own, isBesideFirst);
  const auto choicesIn = [&](const std::string& zone, const Shelf& shelf) {
    std::vector<std::size_t> slots;
    std::ranges::copy_if(own, std::back_inserter(slots),
                         [&](std::size_t index) { return slots_[index].node.zone == zone; });
    if (ownSuffice) return slots;
    for (const bool unnamed : {false, true})
      std::ranges::copy(fullest(shelf, unnamed, placement.chipsPerPod(), placement.nodes, suitsAndIsOthers),
                        std::back_inserter(slots));
    return slots;
  };
  Packing best{
      .zone = zones.empty() ? "" : zones.front(), .newNodes = placement.nodes, .mayGrow = !zones.empty()};
  for (const auto& [zone, shelf] : shelfByZone_) {
    auto slots = choicesIn(zone, shelf);
    if (slots.empty()) continue;
    std::ranges::sort(slots, {}, preference);
    slots.resize(std::min(slots.size(), static_cast<std::size_t>(placement.nodes)));
    const int newNodes = placement.nodes - static_cast<int>(slots.size());
    if (newNodes > 0 && !mayGrowIn(zone)) continue;
    if (newNodes < best.newNodes ||
        (newNodes == best.newNodes && preference(slots.front()) < preference(best.slots.front()))) {
      best = {slots, zone, newNodes};
    }
  }
  return best;
}

std::vector<std::string> PoolBook::ownNodes(const Claim& claim) const {
  std::vector<std::string> names = claim.nodeNames;
  std::erase_if(names, [&](const std::string& name) { return !slotByName_.contains(name); });
  return names;
}

bool PoolBook::stillFits(const Claim& claim) const {
  const auto names = ownNodes(claim);
  return std::ssize(names) == claim.placement.nodes &&
         std::ranges::all_of(names, [&](const std::string& name) {
           return hasRoom(slots_[slotByName_.at(name)], claim.jobUid, claim.placement.chipsPerPod(),
                          claim.demand);
         });
}

void PoolBook::enterPinned(const Claim& claim) {
  slotsByJob_.try_emplace(claim.jobUid);
  if (!claim.vacates.empty()) vacating_.insert(claim.vacates);
  // On an autoscaled pool, another job's placeholder could otherwise slip in ahead of the pods.
  const bool hold =
      isTarget(claim) || (claim.stage == Stage::Starting && pool_->spec.scaling == api::Scaling::Autoscaler);
  for (const std::string& name : claim.nodeNames) {
    claimed_.insert(name);
    if (hold) holds_.insert(name);
    busyChips_ -= busyChipsOn(name);
    int& charged = chargedByNode_[name][claim.jobUid];
    charged = std::max(charged, claim.placement.chipsPerPod());
    busyChips_ += busyChipsOn(name);
    if (slotByName_.contains(name)) add(slotByName_.at(name), claim);
  }
  if (isTarget(claim)) granted_[claim.jobUid] = ownNodes(claim);
  attempts_ += isTarget(claim) ? 0 : 1;
}

void PoolBook::enterWaiting(const Claim& claim) {
  slotsByJob_.try_emplace(claim.jobUid);
  if (!claim.vacates.empty()) vacating_.insert(claim.vacates);
  Packing packing =
      claim.vacates.empty() ? pack(claim.jobUid, claim.placement, claim.demand) : packBeside(claim);
  if (!packing.mayGrow || packing.newNodes > nodesLeftToAdd()) return;
  for (int count = 0; count < packing.newNodes; ++count)
    packing.slots.push_back(addSlot({.zone = packing.zone}));

  std::vector<std::string> names;
  int emptyNodes = 0;
  for (const std::size_t index : packing.slots) {
    const Slot& slot = slots_[index];
    if (!slot.node.name.empty()) {
      names.push_back(slot.node.name);
      claimed_.insert(slot.node.name);
      emptyNodes += slot.loadByJob.empty() ? 1 : 0;
    }
    add(index, claim);
  }
  if (names.size() == packing.slots.size()) {
    granted_[claim.jobUid] = names;
  } else if (claim.stage == Stage::Target && packing.newNodes > 0) {
    missing_[packing.zone] += packing.newNodes;
    if (emptyNodes > 0) gathered_[packing.zone] += emptyNodes;
    waitingSince_ = std::min(claim.since, waitingSince_.value_or(claim.since));
  }
}

// The queue is oldest first. Of the job's equals, only larger ones before it count.
bool PoolBook::mustYield(const std::string& jobUid, int chips, int priority) const {
  if (slotsByJob_.contains(jobUid)) return false;
  bool older = true;
  for (const Claim& claim : queue_) {
    older = older && claim.jobUid != jobUid;
    const bool starving = older && claim.stage == Stage::Overdue && claim.placement.chips > chips;
    if (claim.priority > priority || (claim.priority == priority && starving)) return true;
  }
  return false;
}

planner::Room PoolBook::roomFor(const std::string& jobUid, const api::Placement& placement, int priority,
                                const api::Demand& demand) const {
  if (auto objection = objectionTo(demand))
    return {placement.nodes, false, planner::Obstacle::Unfit, std::move(*objection)};
  const Packing packing = pack(jobUid, placement, demand);
  const bool fixed = pool_->spec.scaling == api::Scaling::Fixed;
  const auto keptUpByOthers = [&](std::size_t index) {
    const Slot& slot = slots_[index];
    return slot.node.foreignPods || slot.loadByJob.size() > slot.loadByJob.count(jobUid);
  };
  planner::Room room{
      .newNodes = packing.newNodes,
      .shared = fixed || (packing.newNodes == 0 && std::ranges::all_of(packing.slots, keptUpByOthers))};

  if (pool_->spec.paused) {
    room.why = "the pool is paused";
  } else if (!packing.mayGrow) {
    room.why = "too few of the nodes that suit the pod are free";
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
  for (const auto& [zone, shelf] : shelfByZone_) {
    for (const auto& [unnamed, free, index] : shelf) spare += std::max(0, free);
  }
  return spare;
}

int PoolBook::busyChipsOn(const std::string& name) const {
  const NodeView* view = node(name);
  if (view == nullptr) return 0;
  int chips = view->foreignChips - view->strayChips;
  if (chargedByNode_.contains(name)) {
    for (const auto& [uid, charged] : chargedByNode_.at(name)) chips += charged;
  }
  return std::min(chips, pool_->chipsPerNode);
}

}  // namespace trimtab::lifecycle
