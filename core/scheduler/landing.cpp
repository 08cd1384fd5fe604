#include "core/scheduler/landing.h"

#include <algorithm>

namespace trimtab::core {

bool spurnedNodesAreFilled(const PoolSnapshot& pool) {
  // Such an attempt's node is about to be empty.
  const auto isStopping = [](const Allocation* each) { return each->tenure.leaveBy.has_value(); };
  return std::ranges::none_of(pool.attemptsOnLeavingNodes(), isStopping) &&
         std::ranges::none_of(pool.nodes(), [&](const NodeView& node) {
           return !node.occupied && !node.cordoned && node.parking != Parking::Parked &&
                  pool.isSpurned(node.name);
         });
}

bool isClearToLand(const PoolSnapshot& pool, const std::vector<std::string>& nodeNames) {
  const auto hasPlaceholder = [&](const std::string& name) {
    return pool.node(name) != nullptr && pool.node(name)->parking != Parking::None;
  };
  return !pool.pool().traits.unpinned ||
         (std::ranges::none_of(nodeNames, hasPlaceholder) && spurnedNodesAreFilled(pool));
}

}  // namespace trimtab::core
