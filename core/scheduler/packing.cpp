#include "core/scheduler/packing.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include <fmt/core.h>

#include "base/text.h"
#include "core/planner/pod_fit.h"

namespace trimtab::core {
namespace {

using Nodes = FreeNodeIndex::Nodes;

std::pair<int, std::string_view> emptiness(const NodeInfo* node) { return {node->freeChips(), node->key()}; }

// New nodes are taken to be like every one that is there.
Result<std::vector<std::string>> zonesToGrowIn(const PoolSnapshot& pool, const api::Demand& demand) {
  const auto tainted = [&](const NodeView& node) { return untolerated(node, demand) != nullptr; };
  if (!pool.nodes().empty() && std::ranges::all_of(pool.nodes(), tainted))
    return fail(*mismatch(pool.nodes().front(), demand));
  auto zones = planner::zonesForNewNode(demand, pool.pool());
  for (const auto& [key, info] : pool.index().all()) {
    if (info.planned()) break;
    const NodeView& node = info.view();
    if (node.allocatable && !demand.requests.fitsIn(*node.allocatable)) return fail(*mismatch(node, demand));
    if (!zones || demand.nodeRules.empty()) break;
    zones = planner::zonesForNewNode(demand, pool.pool(), node.labels.get());
  }
  return zones;
}

// A pool that has no nodes at all may only be between two spells of them, so a job waits for it.
std::optional<std::string> tooFewNodes(const PoolSnapshot& pool, const Request& request) {
  if (pool.pool().traits.elastic || pool.nodes().empty() || request.placement.nodes == 1) return std::nullopt;
  std::map<std::string_view, int> byZone;
  int most = 0;
  for (const NodeView& node : pool.nodes()) {
    if (!mismatch(node, request.demand)) most = std::max(most, ++byZone[node.zone]);
    if (most >= request.placement.nodes) return std::nullopt;
  }
  return fmt::format(
      "it needs {} nodes in one zone, and this Fixed pool has {}; add nodes, or ask for fewer chips",
      request.placement.nodes, most);
}

bool fitsNow(const PoolSnapshot& pool, const Request& request) {
  return packGang(pool, request).needsAtMost(pool.nodesLeftFor(request));
}

// An empty name among the zones stands for all of them.
bool isAmong(const std::vector<std::string>& zones, const std::string& zone) {
  return std::ranges::count(zones, "") + std::ranges::count(zones, zone) > 0;
}

// After a failure, a gang goes to each zone in turn, even if that means leaving the nodes that another zone
// has.
bool isTryingZones(const PoolSnapshot& pool, int size) {
  return size > 1 && pool.supply().failures > 0 && !pool.pool().isSlice();
}

// Puts the whole gang on new nodes. Each failure of the pool moves on to the next zone that has room.
Packing onNewNodes(const PoolSnapshot& pool, std::vector<std::string> zones, int size) {
  if (zones.empty()) return {.newNodes = size, .mayGrow = false};
  const bool namesZone = pool.pool().spec.maxNodesPerZone || isTryingZones(pool, size);
  if (namesZone && zones.front().empty() && !pool.pool().zones.empty()) zones = pool.pool().zones;
  std::erase_if(zones, [&](const std::string& zone) { return pool.nodesLeftIn(zone) < size; });
  if (zones.empty()) return {.newNodes = size, .zonesFull = true};
  return {.zone = zones[static_cast<std::size_t>(pool.supply().failures) % zones.size()], .newNodes = size};
}

std::string whyFull(const PoolSnapshot& snapshot, const Packing& packing) {
  const planner::Pool& pool = snapshot.pool();
  if (!pool.traits.elastic) return "its scaling is Fixed";
  return packing.zonesFull ? fmt::format("its maxNodesPerZone is {}", *pool.spec.maxNodesPerZone)
                           : fmt::format("its maxNodes is {}", pool.maxNodes);
}

// A job of higher priority may not have been stepped since room came free for it.
bool mustYield(const PoolSnapshot& pool, const Request& request) {
  constexpr int kMaxLookedAt = 8;
  if (!request.turn || (request.keepsOwnNodes && !pool.nodesOf(request.jobUid).empty())) return false;
  for (const Allocation* other : pool.queue().waiting() | std::views::take(kMaxLookedAt)) {
    if (other->priority <= request.priority) break;
    Request theirs = requestOf(*other);
    theirs.turn = other->turn;
    if (!other->patient && other->slices == 1 && fitsNow(pool, theirs)) return true;
  }
  return false;
}

}  // namespace

Packing packGang(const PoolSnapshot& pool, const Request& request) {
  const int size = request.placement.nodes;
  const auto zones = zonesToGrowIn(pool, request.demand).value_or(std::vector<std::string>{});
  const auto isOwn = [&](const NodeInfo* node) { return node->loads().contains(request.jobUid); };
  const auto suits = [&](const NodeInfo* node) {
    return node->hasRoom(request) && (!node->planned() || isAmong(zones, node->view().zone)) &&
           pool.queue().claimAgainst(request, *node) == nullptr;
  };
  const auto suitsAndIsNew = [&](const NodeInfo* node) { return !isOwn(node) && suits(node); };
  // Nodes that exist come first, then the job's own, then the fullest, and then those that are held.
  const auto preference = [&](const NodeInfo* node) {
    return std::tuple(node->planned(), !isOwn(node), node->freeChipsFor(request.jobUid), !node->isParked(),
                      std::string_view(node->key()));
  };

  Nodes own = pool.nodesOf(request.jobUid);
  std::erase_if(own, std::not_fn(suits));
  const auto isBesideFirst = [&](const NodeInfo* node) {
    return !node->planned() && node->domain() == own.front()->domain();
  };
  // No other node could come before these, which spares every running job the search.
  if (!own.empty() && std::ssize(own) >= size && std::ranges::all_of(own, isBesideFirst)) {
    std::ranges::sort(own, {}, preference);
    const std::string& zone = own.front()->view().zone;
    own.resize(static_cast<std::size_t>(size));
    return {std::move(own), zone};
  }
  const auto choicesIn = [&](const std::string& name, const FreeNodeIndex::Zone& zone) {
    Nodes nodes;
    // The hosts of a slice join one by one, and those still to come will be in the same node pool.
    std::ranges::copy_if(own, std::back_inserter(nodes), [&](const NodeInfo* node) {
      return node->domain() == name || (node->planned() && name.starts_with(node->domain() + "/"));
    });
    for (const bool planned : {false, true})
      std::ranges::copy(
          FreeNodeIndex::fullest(zone, planned, request.placement.chipsPerPod(), size, suitsAndIsNew),
          std::back_inserter(nodes));
    return nodes;
  };

  // An idle node would be billed for as long as a ProvisioningRequest for the rest had to wait.
  const auto isLeftOver = [&](const NodeInfo* node) {
    return pool.pool().traits.allAtOnce && !node->planned() && node->view().bookedFor != request.jobUid;
  };

  Packing best = onNewNodes(pool, zones, size);
  const std::string zoneToTry =
      isTryingZones(pool, size) && best.needsAtMost(pool.nodesLeftFor(request)) ? best.zone : "";
  for (const auto& [domain, members] : pool.index().zones()) {
    Nodes nodes = choicesIn(domain, members);
    std::ranges::sort(nodes, {}, preference);
    if (std::ranges::count_if(nodes, std::not_fn(&NodeInfo::planned)) < size)
      std::erase_if(nodes, isLeftOver);
    if (nodes.empty()) continue;
    nodes.resize(std::min(nodes.size(), static_cast<std::size_t>(size)));
    const int newNodes = size - static_cast<int>(nodes.size());
    const std::string& zone = nodes.front()->view().zone;
    const bool mayGrow = isAmong(zones, zone) && (zoneToTry.empty() || zone == zoneToTry);
    if (newNodes > 0 && (!mayGrow || newNodes > pool.nodesLeftIn(zone))) continue;
    if (newNodes < best.newNodes ||
        (newNodes == best.newNodes && preference(nodes.front()) < preference(best.nodes.front())))
      best = {std::move(nodes), zone, newNodes};
  }
  return best;
}

Packing packAroundClaims(const PoolSnapshot& pool, const Allocation& reservation) {
  Request last = requestOf(reservation);
  last.turn = reservation.claim ? reservation.turn : kNever;
  last.end = reservation.eta.value_or(kNever);
  const auto outranks = [&](const Allocation* each) {
    return each->isReservation() && each->priority > reservation.priority;
  };
  if (const auto ahead = pool.queue().claimsAhead(last); !ahead.empty()) {
    Packing packing = packGang(pool, last);
    if (packing.needsAtMost(pool.nodesLeftFor(last))) return packing;
    // A preemptor gives way only to another of higher priority.
    if (reservation.claim && std::ranges::any_of(ahead, outranks)) return {.mayGrow = false};
  }
  return packGang(pool, requestOf(reservation));
}

bool mayGrowIn(const PoolSnapshot& pool, const api::Demand& demand, const std::string& zone) {
  return isAmong(zonesToGrowIn(pool, demand).value_or(std::vector<std::string>{}), zone);
}

Packing packAwayFrom(const PoolSnapshot& pool, const Request& request, const std::string& source) {
  const NodeInfo* from = pool.index().find(source);
  if (from == nullptr) return {.mayGrow = false};
  Request last = request;
  last.turn = kNever;
  // Jobs flow only towards fuller nodes, so that two nodes never swap theirs.
  const auto suits = [&](const NodeInfo* host) {
    return !host->planned() && host != from && !pool.isVacating(host->key()) &&
           (host->isAnchored() || (!host->loads().empty() && emptiness(host) < emptiness(from))) &&
           host->hasRoom(request) && pool.queue().claimAgainst(last, *host) == nullptr;
  };
  Nodes hosts = pool.nodesOf(request.jobUid);
  std::erase_if(hosts, std::not_fn(suits));
  for (const auto& [name, zone] : pool.index().zones())
    std::ranges::copy(FreeNodeIndex::fullest(zone, false, request.placement.chipsPerPod(), 1, suits),
                      std::back_inserter(hosts));
  if (hosts.empty()) return {.mayGrow = false};
  const NodeInfo* best = std::ranges::min(hosts, {}, emptiness);
  return {{best}, best->view().zone};
}

std::vector<std::string> alternativesTo(const PoolSnapshot& pool, const Request& request,
                                        const std::vector<std::string>& own) {
  // Each name becomes a term of the pods' node affinity.
  constexpr int kMaxAlternatives = 32;
  const NodeView* first = own.empty() ? nullptr : pool.node(own.front());
  const auto suits = [&](const NodeInfo* node) {
    return std::ranges::count(own, node->key()) == 0 && node->hasRoom(request);
  };
  std::vector<std::string> names;
  for (const auto& [name, zone] : pool.index().zones()) {
    if (own.size() > 1 && (first == nullptr || first->zone != name)) continue;
    const int wanted = kMaxAlternatives - static_cast<int>(names.size());
    for (const NodeInfo* node :
         FreeNodeIndex::fullest(zone, false, request.placement.chipsPerPod(), wanted, suits))
      names.push_back(node->key());
  }
  return names;
}

std::optional<std::string> objectionTo(const PoolSnapshot& pool, const api::Demand& demand) {
  const auto zones = zonesToGrowIn(pool, demand);
  if (zones && pool.pool().traits.elastic) return std::nullopt;
  std::optional<std::string> why;
  if (!zones) why = zones.error().message;
  for (const NodeView& node : pool.nodes()) {
    why = mismatch(node, demand);
    if (!why) break;
  }
  return why;
}

planner::Fit fitIn(const PoolSnapshot& pool, const Request& request) {
  using planner::RejectReason;
  if (auto objection = objectionTo(pool, request.demand))
    return {request.placement.nodes, false, RejectReason::Unfit, std::move(*objection)};

  if (auto objection = tooFewNodes(pool, request))
    return {request.placement.nodes, false, RejectReason::Unfit, std::move(*objection)};
  const Packing packing = packGang(pool, request);
  const bool elastic = pool.pool().traits.elastic;
  const auto keptUpByOthers = [&](const NodeInfo* node) {
    return node->view().foreignPods || node->loads().size() > node->loads().count(request.jobUid);
  };
  const bool shared =
      !elastic || (packing.newNodes == 0 && std::ranges::all_of(packing.nodes, keptUpByOthers));
  Time nodesEnd = kNever;
  for (const NodeInfo* node : packing.nodes)
    nodesEnd = std::min(nodesEnd, node->view().expiresAt.value_or(kNever));
  const auto verdict = [&](RejectReason reason, std::string why) {
    return planner::Fit{packing.newNodes, shared, reason, std::move(why), {}, packing.lacksNodes(), nodesEnd};
  };

  if (pool.pool().isClosed()) return verdict(RejectReason::Paused, pool.pool().whyClosed());
  if (!packing.mayGrow)
    return verdict(RejectReason::NoSuitableNode, "too few of the nodes that suit the pod are free");
  if (packing.needsAtMost(pool.nodesLeftFor(request)) && !mustYield(pool, request))
    return verdict(RejectReason::None, "");
  Request unqueued = request;
  unqueued.turn.reset();
  if (fitsNow(pool, unqueued))
    return verdict(RejectReason::Busy, "what is free is kept for a job that is ahead of it in the queue");
  if (const auto& supply = pool.supply(); !supply.shortage.empty())
    return verdict(supply.cloudDown ? RejectReason::CloudUnreachable : RejectReason::Stockout,
                   supply.shortage);
  return verdict(RejectReason::Busy,
                 fmt::format("the pool is full: it needs room on {} in one zone, and {}",
                             counted(request.placement.nodes, "node"), whyFull(pool, packing)));
}

}  // namespace trimtab::core
