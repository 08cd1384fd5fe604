#include "core/scheduler/landing.h"

#include <algorithm>

namespace trimtab::core {

Duration timeToLand(const PoolSnapshot& pool) {
  return pool.leavingNodes().empty() ? kUsualTimeToLand : longestTimeToLand(pool.pool());
}

// A node that is about to end can be filled only once its trainers have saved and gone, and they may stop one
// after another. The wait must leave the pods time to start within provisionTimeout.
Duration longestTimeToLand(const planner::Pool& pool) {
  constexpr Duration kLongest = 5min;
  if (!pool.traits.unpinned) return kUsualTimeToLand;
  return std::clamp(pool.spec.provisionTimeout / 2, kUsualTimeToLand, kLongest);
}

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
  const auto isHeld = [&](const std::string& name) {
    return pool.node(name) == nullptr || pool.node(name)->held;
  };
  if (!hasGatedLanding(pool.pool())) return true;
  if (std::ranges::any_of(nodeNames, hasPlaceholder)) return false;
  if (pool.supply().repellentPending && !std::ranges::all_of(nodeNames, isHeld)) return false;
  return !pool.pool().traits.unpinned || spurnedNodesAreFilled(pool);
}

}  // namespace trimtab::core
