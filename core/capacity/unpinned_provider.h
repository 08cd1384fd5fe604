// A pool of a ComputeClass or of Karpenter gets nodes that Trimtab cannot name, taint or cordon, as on
// Autopilot. Placeholder pods bring the nodes, and then stay on them until the trainers are about to start.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

class UnpinnedProvider final : public CapacityProvider {
 public:
  bool serves(const api::PoolSpec& spec) const override;
  planner::CapacityTraits traits() const override {
    return {.elastic = true, .autoscaled = true, .usesPlaceholders = true, .unpinned = true};
  }
  void advance(PoolDecision& decision, const PoolContext& context) const override;
};

}  // namespace trimtab::core
