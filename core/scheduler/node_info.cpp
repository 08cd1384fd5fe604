#include "core/scheduler/node_info.h"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "core/planner/pod_fit.h"

namespace trimtab::core {
namespace {

// Host ports can clash even on a machine of unknown size.
const api::Requests kUnknownCapacity{std::numeric_limits<double>::infinity(),
                                     std::numeric_limits<double>::infinity()};

bool repels(const api::Demand& pod, const api::Demand& other) {
  return std::ranges::any_of(pod.repels,
                             [&](const api::LabelSelector& each) { return each.matches(other.labels); });
}

}  // namespace

Time NodeInfo::Load::end(Time now) const {
  Time last = now;
  for (const Allocation* each : allocations) {
    const auto leaveBy = each->tenure.leaveBy;
    last = std::max(last, leaveBy ? (now < leaveBy ? now : kNever) : each->eta.value_or(kNever));
  }
  return last;
}

NodeInfo::NodeInfo(const planner::Pool& pool, NodeView view, std::string key)
    : pool_(&pool),
      view_(std::move(view)),
      key_(std::move(key)),
      freeChips_(pool.chipsPerNode - view_.foreignChips) {}

// A ComputeClass may have several slices in one zone, and GKE gives each a node pool of its own.
std::string NodeInfo::domain() const {
  if (!pool_->traits.unpinned || !pool_->isSlice() || !view_.labels) return view_.zone;
  return view_.zone + "/" + valueOf(*view_.labels, api::kNodePoolLabel);
}

int NodeInfo::freeChipsFor(const std::string& jobUid) const {
  const auto own = loads_.find(jobUid);
  return freeChips_ + (own != loads_.end() ? own->second.chips : 0);
}

bool NodeInfo::hasRoom(const Request& request) const {
  if (freeChipsFor(request.jobUid) < request.placement.chipsPerPod() || mismatch(view_, request.demand))
    return false;
  if (std::ranges::count(request.demand.refusedNodes, view_.name) > 0) return false;
  if (view_.expiresAt.value_or(kNever) < request.needsNodesUntil || isKeptFrom(request)) return false;
  api::Requests taken = view_.foreignRequests;
  for (const auto& [uid, load] : loads_) {
    if (uid == request.jobUid) continue;
    const api::Demand& neighbour = load.allocations.front()->demand;
    if (repels(request.demand, neighbour) || repels(neighbour, request.demand)) return false;
    taken = taken + load.requests;
  }
  const auto& capacity = view_.allocatable ? view_.allocatable : pool_->allocatable;
  return request.demand.requests.fitsIn(capacity.value_or(kUnknownCapacity) - taken);
}

bool NodeInfo::isKeptFrom(const Request& request) const {
  const auto anyOther = [&](bool (*test)(const Allocation*)) {
    return std::ranges::any_of(loads_, [&](const auto& load) {
      return load.first != request.jobUid && std::ranges::any_of(load.second.allocations, test);
    });
  };
  const auto isAttempt = [](const Allocation* each) { return each->isAttempt(); };
  const auto isAny = [](const Allocation* /*each*/) { return true; };
  // The nodes of a ProvisioningRequest are its job's alone until that job runs there.
  if (pool_->traits.allAtOnce) {
    if (planned()) return anyOther(isAny);
    return !view_.bookedFor.empty() && view_.bookedFor != request.jobUid && !anyOther(isAttempt);
  }
  if (!pool_->traits.unpinned) return false;
  // A placeholder can hold only a whole node, so a move shares none that the job does not already run on.
  const auto own = loads_.find(request.jobUid);
  if (own != loads_.end() && std::ranges::any_of(own->second.allocations, isAttempt)) return false;
  return request.isMove ? view_.foreignChips > 0 || anyOther(isAny)
                        : anyOther([](const Allocation* each) { return each->isMove; });
}

bool NodeInfo::isAnchored() const {
  const auto stays = [](const auto& load) {
    return !std::ranges::all_of(load.second.allocations, &Allocation::movable);
  };
  return view_.foreignPods || view_.keep || std::ranges::any_of(loads_, stays);
}

Time NodeInfo::lastFinish() const {
  Time last;
  for (const auto& [uid, load] : loads_) {
    for (const Allocation* each : load.allocations) last = std::max(last, each->eta.value_or(each->since));
  }
  return last;
}

void NodeInfo::add(const Allocation& allocation) {
  loads_[allocation.jobUid].allocations.push_back(&allocation);
  recount(allocation.jobUid);
}

void NodeInfo::remove(const Allocation& allocation) {
  std::erase(loads_[allocation.jobUid].allocations, &allocation);
  recount(allocation.jobUid);
}

void NodeInfo::recount(const std::string& jobUid) {
  Load& load = loads_.at(jobUid);
  freeChips_ += load.chips;
  load.chips = 0;
  load.requests = {};
  for (const Allocation* each : load.allocations) {
    load.chips = std::max(load.chips, each->placement.chipsPerPod());
    load.requests = load.requests.atLeast(each->demand.requests);
  }
  freeChips_ -= load.chips;
  if (load.allocations.empty()) loads_.erase(jobUid);
}

const api::Taint* untolerated(const NodeView& node, const api::Demand& demand) {
  const auto taint = std::ranges::find_if(node.taints, [&](const api::Taint& each) {
    return std::ranges::none_of(demand.tolerations,
                                [&](const api::Toleration& own) { return own.tolerates(each); });
  });
  return taint == node.taints.end() ? nullptr : &*taint;
}

std::optional<std::string> mismatch(const NodeView& node, const api::Demand& demand) {
  if (node.allocatable && !demand.requests.fitsIn(*node.allocatable)) {
    if (const std::string shortage = shortageOf(demand.requests, *node.allocatable); !shortage.empty())
      return fmt::format("the pod requests {}; change the template", shortage);
    if (node.allocatable->pods < 0)
      return "DaemonSets take all the pods that its nodes may run; raise their limit";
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

}  // namespace trimtab::core
