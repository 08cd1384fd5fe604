// A pool with queuedProvisioning gets all the nodes of a gang at once, through a ProvisioningRequest. Trimtab
// keeps one for as long as a job's status names it, and leaves the removal of idle nodes to the autoscaler.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

class RequestProvider final : public CapacityProvider {
 public:
  bool serves(const api::PoolSpec& spec) const override {
    return spec.scaling == api::Scaling::Autoscaler && spec.queuedProvisioning;
  }
  planner::CapacityTraits traits() const override {
    return {.elastic = true, .autoscaled = true, .allAtOnce = true};
  }
  void advance(PoolDecision& decision, const PoolContext& context) const override;
  void standDown(PoolDecision& decision, const PoolContext& context) const override;
  std::string leftToDrain(const PoolContext& context) const override;
};

}  // namespace trimtab::core
