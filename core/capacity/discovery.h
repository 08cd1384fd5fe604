// Which AcceleratorPools to create, update and delete so that they follow the cluster's node pools.
#pragma once

#include <span>

#include <nlohmann/json.hpp>

#include "api/node_pool.h"

namespace trimtab::core {

struct PoolChange {
  enum class Kind { Create, Patch, Delete };
  Kind kind = Kind::Create;
  std::string name;
  Json body;  // It is the new object, a merge patch with a resourceVersion, or the object to delete.
};

// Shell patterns for the names of what is to become AcceleratorPools.
struct DiscoveryPatterns {
  std::vector<std::string> nodePools;
  std::vector<std::string> computeClasses;
  std::vector<std::string> karpenterNodePools;

  bool empty() const { return nodePools.empty() && computeClasses.empty() && karpenterNodePools.empty(); }
};

struct Survey {
  std::vector<api::NodePoolFacts> nodePools;  // They include every ComputeClass and Karpenter NodePool.
  bool complete = false;  // The survey includes empty node pools, so one that it lacks is gone.
  std::string cluster{api::kLocalCluster};
};

// `stored` are the AcceleratorPools of all clusters. Those of a member are named after it, as in west-h100.
std::vector<PoolChange> discover(const Survey& survey, const DiscoveryPatterns& patterns,
                                 std::span<const Json> stored);

}  // namespace trimtab::core
