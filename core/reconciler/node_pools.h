// Works out the cluster's node pools from its nodes, for discovery where there is no cloud to ask.
#pragma once

#include "api/node_pool.h"
#include "core/reconciler/objects.h"

namespace trimtab::core {

// A node pool that has no nodes at the moment cannot be found in this way.
std::vector<api::NodePoolFacts> nodePoolsOf(const std::map<std::string, Node>& nodes);
// A ComputeClass seldom names its region, on which its price depends, but all of a cluster's nodes are in
// one.
std::vector<api::NodePoolFacts> withRegion(std::vector<api::NodePoolFacts> sources,
                                           const std::map<std::string, Node>& nodes);

}  // namespace trimtab::core
