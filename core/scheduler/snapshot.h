// Who has, or has been promised, which chips of the cluster. It is updated as each job is placed, so two jobs
// are never promised the same chips. A policy can try a change on it, and then undo it:
//
//   auto undo = snapshot.remove(victimUid);
//   const bool wouldFit = snapshot.fit(request).rejectReason == planner::RejectReason::None;
//   Snapshot::undo(std::move(undo));
#pragma once

#include "core/planner/ranking.h"
#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

class Snapshot {
 public:
  using Undo = std::vector<std::pair<PoolSnapshot*, PoolSnapshot::Undo>>;

  // The pool must outlive the snapshot.
  PoolSnapshot& addPool(const planner::Pool& pool) {
    return pools_.try_emplace(pool.name, pool, pools_.size()).first->second;
  }
  // The map's key is the pool's name.
  const std::map<std::string, PoolSnapshot>& pools() const { return pools_; }
  // These return null if there is no such pool.
  const PoolSnapshot* pool(const std::string& name) const;
  PoolSnapshot* pool(const std::string& name);
  // Returns null unless the node is in one of the placement's pools.
  const NodeView* node(const api::Placement& placement, const std::string& name) const;

  // Requires that the request's pool exists.
  planner::Fit fit(const Request& request) const;

  // These do to the whole cluster what PoolSnapshot's functions of the same names do to one pool.
  void setAllocations(const std::string& jobUid, const SharedAllocations& allocations);
  Undo add(const SharedAllocation& allocation);
  Undo remove(const std::string& jobUid);
  static void undo(Undo change);

 private:
  std::map<std::string, PoolSnapshot> pools_;
};

}  // namespace trimtab::core
