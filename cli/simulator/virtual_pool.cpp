#include "cli/simulator/virtual_pool.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/capacity/providers.h"

namespace trimtab::simulator {
namespace {

using api::Scaling;

constexpr Duration kRequestPause = 1min;

// The cluster autoscaler looks at its nodes every ten seconds, so it removes none sooner.
Duration unneededTime(const planner::Pool& pool) { return std::max<Duration>(10s, pool.spec.idleTimeout); }

}  // namespace

VirtualPool::VirtualPool(const PoolTruth& truth, Duration refusalDelay, Ledger& ledger,
                         core::Reconciler& reconciler)
    : truth_(truth),
      pool_(core::resolvePool(truth.manifest)),
      refusalDelay_(refusalDelay),
      ledger_(ledger),
      reconciler_(reconciler) {}

int VirtualPool::capacityAt(Time time) const {
  const int nodes = truth_.availability.limit(pool_.maxNodes, time);
  return nodes < pool_.sliceHosts ? 0 : nodes;
}

bool VirtualPool::losesGangAround(Time time, int nodes) const {
  return capacityAt(time + 1s) < std::min(nodes, capacityAt(time - 1s));
}

// A scenario does not say what labels its nodes have, so they are taken to suit any pod's selector.
void VirtualPool::publish(const Node& node, bool deleted) {
  if (!node.joined) return;
  tell(core::Changed<core::Node>{{node.view, labels_, pool_.chipsPerNode, true}, deleted});
}

void VirtualPool::tellPlaceholders(const char* reason, const char* message, Time now) {
  for (const std::string& pod : placeholders_)
    tell(core::Changed<core::AutoscalerEvent>{{pod, pod, reason, message, now}});
}

void VirtualPool::reportCloud(Time now) {
  if (pool_.isFlexStart() && now >= busyUntil_ && std::exchange(refused_, false))
    tellPlaceholders("FailedScaleUp", "GCE out of resources", now);
  if (pool_.spec.scaling != Scaling::Operator) return;
  core::CloudView view{.at = now, .busy = now < busyUntil_, .zones = {zone_}};
  if (!view.busy && std::exchange(refused_, false)) view.refusal = "it is out of stock";
  for (const Node& node : nodes_) view.instances.push_back({node.view.name, zone_});
  tell(core::CloudRead{truth_.manifest.meta.uid, std::move(view)});
}

void VirtualPool::setPlaceholders(const core::SetPlaceholders& wanted) {
  using Change = core::Changed<core::WatchedPod>;
  for (const core::Placeholder& pod : wanted.remove) {
    placeholders_.erase(pod.name);
    if (pool_.isFlexStart()) tell(core::Changed<core::AutoscalerEvent>{{pod.name, pod.name}, true});
    tell(Change{{{.name = pod.name}}, true});
  }
  for (const core::NewPlaceholder& pod : wanted.create) {
    placeholders_.insert(pod.name);
    tell(Change{core::summarize({.uid = pod.name,
                                 .view = {.name = pod.name},
                                 .placeholderFor = truth_.manifest.meta.uid,
                                 .zone = pod.zone})});
  }
}

bool VirtualPool::holds(const std::string& node) const {
  return std::ranges::any_of(nodes_, [&](const Node& each) { return each.view.name == node; });
}

void VirtualPool::request(int total, Time now) {
  if (now < mayRequestAt_) {
    busyUntil_ = mayRequestAt_;
    return;
  }
  mayRequestAt_ = now + kRequestPause;
  if (total > capacityAt(now) || total - std::ssize(nodes_) > truth_.stock.limit(total, now)) {
    refused_ = true;
    busyUntil_ = now + refusalDelay_;
    return;
  }
  if (pool_.isFlexStart()) tellPlaceholders("TriggeredScaleUp", "", now);
  while (std::ssize(nodes_) < total) {
    nodes_.push_back({{.name = fmt::format("{}-{}", pool_.name, ++nodesMade_), .zone = zone_, .ready = true},
                      now,
                      now + truth_.boot});
    if (pool_.runLimit) nodes_.back().view.expiresAt = now + *pool_.runLimit;
  }
}

bool VirtualPool::release(const std::function<bool(const Node&)>& doomed, Time now) {
  return std::erase_if(nodes_, [&](const Node& node) {
           if (!doomed(node)) return false;
           publish(node, true);
           ledger_.nodes.push_back({node.view.name, pool_.name, node.grantedAt - kStart, now - kStart});
           ledger_.bill += pool_.rateFor(pool_.chipsPerNode) * (now - node.grantedAt);
           return true;
         }) > 0;
}

void VirtualPool::releaseAll(Time now) {
  release([](const Node& /*node*/) { return true; }, now);
}

int VirtualPool::sizeWantedByOwner(const NodeTest& hasPod) const {
  if (pool_.spec.scaling == Scaling::Fixed) return pool_.maxNodes;
  if (pool_.spec.scaling == Scaling::Operator) return 0;
  // A placeholder takes a whole node, so it needs one that is neither in use nor held.
  const auto taken = [&](const Node& node) { return node.view.held || hasPod(node.view.name); };
  const auto needed =
      placeholders_.empty() ? 0 : std::ranges::count_if(nodes_, taken) + std::ssize(placeholders_);
  const int wanted = std::max(pool_.spec.minNodes, static_cast<int>(needed));
  return wanted > 0 && pool_.isSlice() ? pool_.sliceHosts : std::min(wanted, pool_.maxNodes);
}

bool VirtualPool::autoscaleDown(const NodeTest& hasPod, Time now) {
  if (pool_.spec.scaling != Scaling::Autoscaler) return false;
  for (Node& node : nodes_) {
    const bool needed = node.view.shielded || hasPod(node.view.name) || !placeholders_.empty();
    node.neededAt = needed ? kNever : std::min(node.neededAt, std::max(now, node.grantedAt + truth_.boot));
  }
  const auto unneeded = [&](const Node& node) { return node.neededAt <= now - unneededTime(pool_); };
  if (pool_.isSlice() && (pool_.spec.minNodes > 0 || !std::ranges::all_of(nodes_, unneeded))) return false;
  auto spare = std::ssize(nodes_) - pool_.spec.minNodes;
  return release([&](const Node& node) { return unneeded(node) && spare-- > 0; }, now);
}

bool VirtualPool::advance(const NodeTest& hasPod, Time now) {
  const auto passed = [&](Time time) { return advancedTo_ < time && time <= now; };
  bool changed = passed(busyUntil_);
  if (std::ranges::any_of(truth_.preemptions, passed)) {
    releaseAll(now);
    changed = true;
  }
  advancedTo_ = now;
  changed =
      release([&](const Node& node) { return node.view.expiresAt.value_or(kNever) <= now; }, now) || changed;

  // The newest nodes are the first to be lost.
  if (int kept = capacityAt(now); std::ssize(nodes_) > kept)
    changed = release([&](const Node& /*node*/) { return kept-- <= 0; }, now);
  const auto before = nodes_.size();
  const int wanted = sizeWantedByOwner(hasPod);
  const int obtainable = pool_.spec.scaling == Scaling::Fixed ? std::min(wanted, capacityAt(now)) : wanted;
  if (obtainable > std::ssize(nodes_) && now >= mayRequestAt_ && !(pool_.isFlexStart() && refused_))
    request(obtainable, now);
  ownerWaits_ = wanted > std::ssize(nodes_);
  changed = autoscaleDown(hasPod, now) || changed || nodes_.size() != before;

  for (Node& node : nodes_) {
    if (node.joined || now < node.grantedAt + truth_.boot) continue;
    changed = node.joined = true;
    publish(node);
  }
  if (changed || (pool_.isFlexStart() && refused_)) reportCloud(now);
  return changed;
}

Time VirtualPool::nextEvent(Time now) const {
  Time next = kNever;
  const auto consider = [&](Time time) { next = time > now ? std::min(next, time) : next; };
  consider(busyUntil_);
  std::ranges::for_each(truth_.preemptions, consider);
  if (ownerWaits_) consider(std::max(mayRequestAt_, now + kRequestPause));
  for (const Node& node : nodes_) {
    consider(node.grantedAt + truth_.boot);
    consider(node.view.expiresAt.value_or(kNever));
    if (pool_.spec.scaling == Scaling::Autoscaler && node.neededAt != kNever)
      consider(node.neededAt + unneededTime(pool_));
  }
  if (!nodes_.empty()) consider(truth_.availability.nextStep(now));
  return next;
}

bool VirtualPool::isDraining() const {
  const int kept = pool_.isSlice() && pool_.spec.minNodes > 0 ? pool_.sliceHosts : pool_.spec.minNodes;
  return pool_.spec.scaling != Scaling::Fixed && std::ssize(nodes_) > kept;
}

void VirtualPool::perform(const core::PoolAction& action, Time now) {
  const auto named = [](const auto& order, const Node& node) {
    return std::ranges::count(order.names, node.view.name) > 0;
  };
  const auto edit = [&](const auto& order, bool core::NodeView::* flag, bool value) {
    for (Node& node : nodes_) {
      if (!named(order, node)) continue;
      node.view.*flag = value;
      publish(node);
    }
  };
  if (const auto* hold = std::get_if<core::HoldNodes>(&action)) {
    edit(*hold, &core::NodeView::shielded, hold->shielded);
    return edit(*hold, &core::NodeView::held, hold->held);
  }
  if (const auto* cordon = std::get_if<core::CordonNodes>(&action))
    return edit(*cordon, &core::NodeView::retiring, cordon->cordoned);
  if (std::holds_alternative<core::SetFinalizer>(action)) return;
  if (const auto* wanted = std::get_if<core::SetPlaceholders>(&action)) return setPlaceholders(*wanted);
  if (const auto* add = std::get_if<core::AddNodes>(&action)) request(add->total, now);
  if (const auto* removal = std::get_if<core::RemoveNodes>(&action))
    release([&](const Node& node) { return named(*removal, node); }, now);
  reportCloud(now);
}

}  // namespace trimtab::simulator
