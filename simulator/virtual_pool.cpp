#include "simulator/virtual_pool.h"

#include <fmt/core.h>

namespace trimtab::simulator {
namespace {

using api::Scaling;

constexpr const char* kZone = "zone";
constexpr Duration kRequestPause = 1min;

}  // namespace

VirtualPool::VirtualPool(const PoolTruth& truth, Duration refusalDelay, Ledger& ledger)
    : truth_(truth),
      pool_(planner::resolvePool(truth.manifest)),
      refusalDelay_(refusalDelay),
      ledger_(ledger) {}

int VirtualPool::capacityAt(Time time) const {
  if (truth_.trace.empty()) return pool_.maxNodes;
  const auto index = std::clamp<long>((time - kStart) / truth_.traceStep, 0, std::ssize(truth_.trace) - 1);
  const int nodes = std::min(pool_.maxNodes, truth_.trace[static_cast<std::size_t>(index)]);
  return nodes < pool_.sliceHosts ? 0 : nodes;
}

bool VirtualPool::losesGangAround(Time time, int nodes) const {
  return capacityAt(time + 1s) < std::min(nodes, capacityAt(time - 1s));
}

std::vector<lifecycle::NodeView> VirtualPool::nodes(Time now) const {
  std::vector<lifecycle::NodeView> joined;
  for (const Node& node : nodes_) {
    if (now >= node.grantedAt + truth_.boot) joined.push_back(node.view);
  }
  return joined;
}

std::optional<lifecycle::CloudView> VirtualPool::look(Time now) {
  if (pool_.spec.scaling != Scaling::Operator) return std::nullopt;
  lifecycle::CloudView view{.at = now, .busy = now < busyUntil_, .zones = {kZone}};
  if (!view.busy && std::exchange(refused_, false)) view.refusal = "it is out of stock";
  for (const Node& node : nodes_) view.instances.push_back({node.view.name, kZone});
  return view;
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
  if (total > capacityAt(now)) {
    refused_ = true;
    busyUntil_ = now + refusalDelay_;
    return;
  }
  while (std::ssize(nodes_) < total) {
    nodes_.push_back({{.name = fmt::format("{}-{}", pool_.name, ++nodesMade_), .zone = kZone, .ready = true},
                      now,
                      now + truth_.boot});
  }
}

bool VirtualPool::release(const std::function<bool(const Node&)>& doomed, Time now) {
  return std::erase_if(nodes_, [&](const Node& node) {
           if (!doomed(node)) return false;
           ledger_.nodes.push_back({node.view.name, pool_.name, node.grantedAt - kStart, now - kStart});
           ledger_.bill += pool_.rateFor(pool_.chipsPerNode) * (now - node.grantedAt);
           return true;
         }) > 0;
}

void VirtualPool::releaseAll(Time now) {
  release([](const Node& /*node*/) { return true; }, now);
}

int VirtualPool::sizeWantedByOwner(const lifecycle::PoolBook& book) const {
  if (pool_.spec.scaling == Scaling::Fixed) return pool_.maxNodes;
  if (pool_.spec.scaling == Scaling::Operator) return 0;
  const int wanted =
      std::max(pool_.spec.minNodes,
               placeholders_ > 0 ? static_cast<int>(book.nodes().size()) + book.missingCount() : 0);
  return wanted > 0 && pool_.isSlice() ? pool_.sliceHosts : std::min(wanted, pool_.maxNodes);
}

bool VirtualPool::autoscaleDown(const lifecycle::PoolBook& book, Time now) {
  if (pool_.spec.scaling != Scaling::Autoscaler) return false;
  for (Node& node : nodes_) {
    const bool needed = book.claimed(node.view.name) || placeholders_ > 0;
    node.neededAt = needed ? kNever : std::min(node.neededAt, std::max(now, node.grantedAt + truth_.boot));
  }
  const auto unneeded = [&](const Node& node) { return node.neededAt <= now - pool_.spec.idleTimeout; };
  if (pool_.isSlice() && (pool_.spec.minNodes > 0 || !std::ranges::all_of(nodes_, unneeded))) return false;
  auto spare = std::ssize(nodes_) - pool_.spec.minNodes;
  return release([&](const Node& node) { return unneeded(node) && spare-- > 0; }, now);
}

bool VirtualPool::advance(const lifecycle::PoolBook& book, Time now) {
  const auto passed = [&](Time time) { return advancedTo_ < time && time <= now; };
  bool changed = passed(busyUntil_) || std::ranges::any_of(nodes_, [&](const Node& node) {
                   return passed(node.grantedAt + truth_.boot);
                 });
  if (std::ranges::any_of(truth_.preemptions, passed)) {
    releaseAll(now);
    changed = true;
  }
  advancedTo_ = now;

  // The newest nodes are the first to be lost.
  if (int kept = capacityAt(now); std::ssize(nodes_) > kept)
    changed = release([&](const Node& /*node*/) { return kept-- <= 0; }, now);
  const auto before = nodes_.size();
  const int wanted = sizeWantedByOwner(book);
  const int obtainable = pool_.spec.scaling == Scaling::Fixed ? std::min(wanted, capacityAt(now)) : wanted;
  if (obtainable > std::ssize(nodes_) && now >= mayRequestAt_) request(obtainable, now);
  ownerWaits_ = wanted > std::ssize(nodes_);
  return autoscaleDown(book, now) || changed || nodes_.size() != before;
}

Time VirtualPool::nextEvent(Time now) const {
  Time next = kNever;
  const auto consider = [&](Time time) { next = time > now ? std::min(next, time) : next; };
  consider(busyUntil_);
  std::ranges::for_each(truth_.preemptions, consider);
  if (ownerWaits_) consider(std::max(mayRequestAt_, now + kRequestPause));
  for (const Node& node : nodes_) {
    consider(node.grantedAt + truth_.boot);
    if (pool_.spec.scaling == Scaling::Autoscaler && node.neededAt != kNever)
      consider(node.neededAt + pool_.spec.idleTimeout);
  }
  if (!nodes_.empty() && !truth_.trace.empty())
    consider(kStart + ((now - kStart) / truth_.traceStep + 1) * truth_.traceStep);
  return next;
}

bool VirtualPool::isDraining() const {
  const int kept = pool_.isSlice() && pool_.spec.minNodes > 0 ? pool_.sliceHosts : pool_.spec.minNodes;
  return pool_.spec.scaling != Scaling::Fixed && std::ssize(nodes_) > kept;
}

void VirtualPool::perform(const lifecycle::PoolAction& action, Time now) {
  const auto named = [](const auto& order, const Node& node) {
    return std::ranges::count(order.names, node.view.name) > 0;
  };
  for (Node& node : nodes_) {
    if (const auto* hold = std::get_if<lifecycle::HoldNodes>(&action); hold != nullptr && named(*hold, node))
      node.view.held = hold->held;
    if (const auto* cordon = std::get_if<lifecycle::CordonNodes>(&action);
        cordon != nullptr && named(*cordon, node))
      node.view.retiring = cordon->cordoned;
  }
  if (const auto* set = std::get_if<lifecycle::SetPlaceholders>(&action)) placeholders_ = set->count;
  if (const auto* add = std::get_if<lifecycle::AddNodes>(&action)) request(add->total, now);
  if (const auto* removal = std::get_if<lifecycle::RemoveNodes>(&action))
    release([&](const Node& node) { return named(*removal, node); }, now);
}

}  // namespace trimtab::simulator
