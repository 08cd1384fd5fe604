#include "core/scheduler/snapshot.h"

#include <algorithm>

#include "core/scheduler/packing.h"

namespace trimtab::core {

const PoolSnapshot* Snapshot::pool(const std::string& name) const {
  const auto found = pools_.find(name);
  return found == pools_.end() ? nullptr : &found->second;
}

PoolSnapshot* Snapshot::pool(const std::string& name) {
  const auto found = pools_.find(name);
  return found == pools_.end() ? nullptr : &found->second;
}

const NodeView* Snapshot::node(const api::Placement& placement, const std::string& name) const {
  for (const std::string& poolName : placement.pools()) {
    const PoolSnapshot* each = pool(poolName);
    if (const NodeView* found = each != nullptr ? each->node(name) : nullptr) return found;
  }
  return nullptr;
}

planner::Fit Snapshot::fit(const Request& request) const {
  return fitIn(pools_.at(request.placement.pool), request);
}

void Snapshot::setAllocations(const std::string& jobUid, const SharedAllocations& allocations) {
  for (auto& [name, each] : pools_) {
    SharedAllocations own;
    for (const SharedAllocation& allocation : allocations) {
      if (allocation->placement.pool == name) own.push_back(allocation);
    }
    each.setAllocations(jobUid, own);
  }
}

Snapshot::Undo Snapshot::add(const SharedAllocation& allocation) {
  Undo change;
  if (PoolSnapshot* own = pool(allocation->placement.pool)) change.emplace_back(own, own->add(allocation));
  return change;
}

Snapshot::Undo Snapshot::remove(const std::string& jobUid) {
  Undo change;
  for (auto& [name, each] : pools_) {
    if (each.has(jobUid)) change.emplace_back(&each, each.remove(jobUid));
  }
  return change;
}

void Snapshot::undo(Undo change) {
  for (auto& [changed, saved] : change) changed->undo(std::move(saved));
}

}  // namespace trimtab::core
