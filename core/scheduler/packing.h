// Chooses the nodes for a gang within one pool. The method is best fit: a pod goes to the fullest node that
// has room for it, which lets the other nodes empty. Nothing here changes the snapshot.
#pragma once

#include <algorithm>

#include "core/planner/ranking.h"
#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

struct Packing {
  FreeNodeIndex::Nodes nodes;
  std::string zone;
  int newNodes = 0;        // The gang needs this many more.
  bool mayGrow = true;     // A new node in that zone would suit the pod.
  bool zonesFull = false;  // Every zone that would suit it is at maxNodesPerZone.

  bool needsAtMost(int nodesLeft) const { return mayGrow && !zonesFull && newNodes <= nodesLeft; }
  bool lacksNodes() const { return newNodes > 0 || std::ranges::any_of(nodes, &NodeInfo::planned); }
};

// Finds the zone in which the gang needs the fewest new nodes.
Packing packGang(const PoolSnapshot& pool, const Request& request);
// A reservation has been admitted already. It keeps off claimed nodes if it can, and otherwise heeds no
// claim.
Packing packAroundClaims(const PoolSnapshot& pool, const Allocation& reservation);

// Whether a new node in that zone would suit the pod.
bool mayGrowIn(const PoolSnapshot& pool, const api::Demand& demand, const std::string& zone);

// Finds an existing node for a job of one pod that is to leave `source`, so that `source` can be removed.
Packing packAwayFrom(const PoolSnapshot& pool, const Request& request, const std::string& source);

// Finds other existing nodes that could take a pod of the gang in place of one of its `own`.
std::vector<std::string> alternativesTo(const PoolSnapshot& pool, const Request& request,
                                        const std::vector<std::string>& own);

// Says why, if neither the pool's nodes nor new ones would suit the pod.
std::optional<std::string> objectionTo(const PoolSnapshot& pool, const api::Demand& demand);
// What the pool would have to do to take the gang now.
planner::Fit fitIn(const PoolSnapshot& pool, const Request& request);

}  // namespace trimtab::core
