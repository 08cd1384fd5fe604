#include "core/capacity/operator_provider.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/capacity/pool_scaling.h"

namespace trimtab::core {
namespace {

bool isChanging(const PoolSnapshot& snapshot, const CloudView& cloud) {
  const auto settled = [&](const InstanceView& instance) {
    const NodeView* node = snapshot.node(instance.name);
    return !instance.deleting && node != nullptr && node->ready && !node->retiring;
  };
  return cloud.busy || !cloud.error.empty() || snapshot.shortfall().count() > 0 ||
         cloud.instances.size() != snapshot.nodes().size() || !std::ranges::all_of(cloud.instances, settled);
}

}  // namespace

// When a read of the node pool is due, scaling waits for it, so that it never acts on an old one.
void OperatorProvider::advance(PoolDecision& decision, const PoolContext& context) const {
  const auto& [resource, seen, tuning, now] = context;
  const auto& cloud = seen.cloud;
  forgetUsedNodes(decision.record, *seen.snapshot);
  if (!cloud || decision.reached(cloud->at + (isChanging(*seen.snapshot, *cloud) ? tuning.cloudInterval
                                                                                 : tuning.restingInterval()),
                                 now)) {
    decision.actions.emplace_back(DescribeNodePool{cloud ? cloud->at : Time{}});
  } else if (cloud->error.empty() && !cloud->autoscaled) {
    scalePool(decision, context);
  }
}

void OperatorProvider::standDown(PoolDecision& decision, const PoolContext& context) const {
  decision.record.idleNodes.clear();
  decision.record.removals.clear();
  CordonNodes uncordon;
  for (const NodeView& node : context.seen.snapshot->nodes()) {
    if (node.retiring) uncordon.names.push_back(node.name);
  }
  if (!uncordon.names.empty()) decision.actions.emplace_back(uncordon);
}

std::string OperatorProvider::leftToDrain(const PoolContext& context) const {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  if (!snapshot.nodes().empty()) {
    return fmt::format(
        "node {} remains; it stays while it has someone's pod or scale-down-disabled, or the pool is paused",
        snapshot.nodes().front().name);
  }
  const auto& cloud = context.seen.cloud;
  const bool settled = snapshot.pool().spec.paused || !snapshot.pool().problem.empty() ||
                       (cloud && cloud->error.empty() && !cloud->busy && cloud->instances.empty());
  return settled ? "" : "the cloud has not confirmed that its instances are gone";
}

}  // namespace trimtab::core
