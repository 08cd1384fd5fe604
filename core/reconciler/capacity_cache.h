// What the watches have shown of ComputeClasses, Karpenter's NodePools and ProvisioningRequests.
#pragma once

#include <set>

#include "core/reconciler/stores.h"

namespace trimtab::core {

class CapacityCache : public Stores<ComputeClass, KarpenterNodePool, ProvisioningRequest> {
 public:
  using Stores::apply;
  void apply(CapacityApiDetected detected);

  // Fills in the pool's source, and whether the API that it needs is missing.
  void describe(const planner::Pool& pool, PoolObservation& seen) const;
  std::map<std::string, RequestView> requestsOf(const std::string& poolUid) const;
  // Returns the request that brought a node with these labels, or null.
  const ProvisioningRequest* requestThatBrought(const Labels& node) const;
  // Every ComputeClass and NodePool.
  std::vector<api::NodePoolFacts> sources() const;

 private:
  std::set<CapacityApiDetected::Api> missing_;
};

}  // namespace trimtab::core
