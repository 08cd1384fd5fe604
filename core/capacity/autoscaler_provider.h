// A pool with scaling Autoscaler gets its nodes from the cluster autoscaler. Trimtab creates one placeholder
// pod for each node that it needs, and leaves the removal of idle nodes to the autoscaler.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

class AutoscalerProvider final : public CapacityProvider {
 public:
  bool serves(const api::PoolSpec& spec) const override;
  planner::CapacityTraits traits() const override {
    return {.elastic = true, .autoscaled = true, .usesPlaceholders = true};
  }
  void advance(PoolDecision& decision, const PoolContext& context) const override;
  void standDown(PoolDecision& decision, const PoolContext& context) const override;
};

}  // namespace trimtab::core
