#include "core/capacity/unpinned_provider.h"

#include <algorithm>
#include <set>

#include "core/capacity/placeholders.h"
#include "core/scheduler/landing.h"

namespace trimtab::core {
namespace {

using Nodes = std::vector<const NodeView*>;

// The nodes on which a placeholder fits, by what they are meant for.
struct EmptyNodes {
  Nodes reserved;
  Nodes landing;  // An attempt's pods are about to be scheduled here.
  Nodes spurned;  // No pod should go here.
  Nodes spare;    // No job wants these.
  Nodes stuck;    // An attempt's pods should have come by now.
  api::Requests largest;
};

EmptyNodes sortNodes(PoolDecision& decision, const PoolSnapshot& snapshot, Time now) {
  EmptyNodes empty{.largest = snapshot.shortfall().largest};
  const Duration patience = timeToLand(snapshot);
  for (const NodeView& node : snapshot.nodes()) {
    if (node.occupied || node.cordoned) continue;
    if (snapshot.isSpurned(node.name)) empty.spurned.push_back(&node);
    const NodeInfo* info = snapshot.index().find(node.name);
    if (info == nullptr) continue;
    std::optional<Time> started;
    bool reserved = false;
    for (const auto& [uid, load] : info->loads()) {
      empty.largest = empty.largest.atLeast(load.requests);
      for (const Allocation* each : load.allocations) {
        if (each->stage == Allocation::Stage::Starting)
          started = std::max(started, std::optional(each->since));
        // A job whose pod keeps failing its dry run must not keep an idle node alive.
        reserved = reserved || each->stage == Allocation::Stage::Reserved ||
                   (each->stage == Allocation::Stage::Checking && node.parking == Parking::Parked);
      }
    }
    if (started) {
      (decision.reached(*started + patience, now) ? empty.stuck : empty.landing).push_back(&node);
    } else if (reserved) {
      empty.reserved.push_back(&node);
    } else if (!snapshot.isSpurned(node.name)) {
      empty.spare.push_back(&node);
    }
  }
  return empty;
}

// Whether any job's pods may be scheduled soon. A capacity request may still have days to wait.
bool expectsPods(const PoolSnapshot& snapshot) {
  const auto isImminent = [](const Allocation* each) {
    return each->stage == Allocation::Stage::Starting ||
           (each->stage == Allocation::Stage::Reserved && !each->standing);
  };
  return std::ranges::any_of(snapshot.index().all(), [&](const auto& node) {
    return std::ranges::any_of(node.second.loads(), [&](const auto& load) {
      return std::ranges::any_of(load.second.allocations, isImminent);
    });
  });
}

bool lacksPlaceholder(const Nodes& nodes) {
  return std::ranges::any_of(nodes, [](const NodeView* node) { return node->parking != Parking::Parked; });
}

void append(Nodes& all, const Nodes& more) { all.insert(all.end(), more.begin(), more.end()); }

}  // namespace

bool UnpinnedProvider::serves(const api::PoolSpec& spec) const {
  return spec.scaling == api::Scaling::Autoscaler && !spec.queuedProvisioning &&
         (!spec.computeClass.empty() || !spec.karpenterPool().empty());
}

void UnpinnedProvider::advance(PoolDecision& decision, const PoolContext& context) const {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  const EmptyNodes empty = sortNodes(decision, snapshot, context.now);
  // A pending placeholder would take the node that another had just left for a trainer.
  const bool letsLand = !empty.landing.empty() && spurnedNodesAreFilled(snapshot);
  // Filling a spurned node for the whole wait in a queue would keep it billed, so the autoscaler removes it
  // first.
  const bool awaitsRemoval = snapshot.supply().queues && !empty.spurned.empty();
  const bool grows =
      snapshot.shortfall().count() > 0 && !heedRefusal(decision, context) && !letsLand && !awaitsRemoval;

  Nodes filled = empty.reserved;
  if (!letsLand) append(filled, empty.landing);
  if (grows || lacksPlaceholder(filled) || expectsPods(snapshot)) {
    append(filled, empty.spurned);
    // The placeholder that is meant for a spurned node may settle on any idle one.
    if (lacksPlaceholder(empty.spurned)) append(filled, empty.spare);
  }
  if (grows) append(filled, empty.stuck);

  CountByZone wanted;
  if (grows) addPinned(wanted, snapshot.shortfall().missing, snapshot.pool(), decision.record);
  std::set<std::string> settled;
  for (const NodeView* node : filled) {
    if (node->parking == Parking::Parked) {
      settled.insert(node->name);
    } else if (!letsLand) {
      ++wanted[snapshot.pool().isSlice() ? "" : node->zone];
    }
  }
  // A reservation follows a placeholder to any idle node, so those that have a node are kept first.
  auto others = context.seen.placeholders;
  std::erase_if(others, [&](const Placeholder& each) { return !each.spent && settled.contains(each.node); });
  for (Placeholder& each : others) each.spent = each.spent || (each.bound && snapshot.isAllocated(each.node));
  std::ranges::sort(others, {}, [](const Placeholder& each) { return std::pair(!each.bound, each.name); });
  setPlaceholders(decision, context, std::move(wanted), others, empty.largest);
}

}  // namespace trimtab::core
