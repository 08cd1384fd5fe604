#include "core/capacity/dead_nodes.h"

#include <algorithm>
#include <set>
#include <utility>

namespace trimtab::core {
namespace {

// One bad job can take down both nodes of a small pool, which says nothing about the network.
constexpr int kMinPoolOutage = 3;
// A first boot may have to install drivers, so a VM gets this many timeouts before its time begins to count.
constexpr int kTimeoutsForFirstBoot = 2;

// A VM that no job waits for any more, and that never became a usable node, is as useless as one that went
// down.
std::set<std::string> unreadyNames(const api::PoolStatus& status, const PoolContext& context) {
  const PoolObservation& seen = context.seen;
  std::set<std::string> names;
  for (const NodeView& node : seen.snapshot->nodes()) {
    if (node.down) names.insert(node.name);
  }
  if (!seen.cloud) return names;
  for (const InstanceView& instance : seen.cloud->instances) {
    const NodeView* node = seen.snapshot->node(instance.name);
    if (instance.deleting) names.erase(instance.name);
    if (instance.deleting || (node != nullptr && node->ready)) continue;
    const auto idle = std::ranges::find(status.idleNodes, instance.name, &api::IdleNode::name);
    if (idle != status.idleNodes.end() &&
        context.now >= idle->since + kTimeoutsForFirstBoot * context.resource.spec.provisionTimeout) {
      names.insert(instance.name);
    }
  }
  return names;
}

// More than a third, rounded up, so that one node alone is never many.
bool areMany(long down, long all) { return down > (all + 2) / 3; }

// The hosts of a slice fail together, so they count as one node.
bool isMassOutage(const PoolObservation& seen) {
  const auto& nodes = seen.snapshot->nodes();
  const long down = std::ranges::count(nodes, true, &NodeView::down);
  if (seen.snapshot->pool().isSlice())
    return areMany(seen.clusterNodesDown - down + 1, seen.clusterNodes - std::ssize(nodes) + 1);
  return (down >= kMinPoolOutage && areMany(down, std::ssize(nodes))) ||
         areMany(seen.clusterNodesDown, seen.clusterNodes);
}

}  // namespace

void trackUnreadyNodes(PoolDecision& decision, const PoolContext& context) {
  api::PoolStatus& status = decision.record;
  const auto before = std::exchange(status.unreadyNodes, {});
  status.deadNodes = 0;
  for (const std::string& name : unreadyNames(status, context)) {
    const auto known = std::ranges::find(before, name, &api::IdleNode::name);
    const Time since = known == before.end() ? context.now : known->since;
    status.unreadyNodes.push_back({name, since});
    status.deadNodes += decision.reached(since + context.resource.spec.provisionTimeout, context.now) ? 1 : 0;
  }
  if (!status.unreadyNodes.empty() && isMassOutage(context.seen)) {
    status.outageTime = context.now;
  } else if (status.unreadyNodes.empty() ||
             (status.outageTime &&
              decision.reached(*status.outageTime + context.resource.spec.provisionTimeout, context.now))) {
    status.outageTime.reset();
  }
  // The end of an outage in other pools does not wake this one.
  if (!status.unreadyNodes.empty()) decision.wakeBy(context.now + context.tuning.statusInterval);
}

std::vector<std::string> deadNodesOf(const api::PoolStatus& status, const api::PoolSpec& spec, Time now) {
  std::vector<std::string> names;
  for (const api::IdleNode& node : status.unreadyNodes) {
    if (now >= node.since + spec.provisionTimeout) names.push_back(node.name);
  }
  return names;
}

}  // namespace trimtab::core
