// A pool with scaling Operator is resized by Trimtab itself, through the cloud's API.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

class OperatorProvider final : public CapacityProvider {
 public:
  bool serves(const api::PoolSpec& spec) const override { return spec.scaling == api::Scaling::Operator; }
  planner::CapacityTraits traits() const override { return {.elastic = true, .resizesNodePool = true}; }
  void advance(PoolDecision& decision, const PoolContext& context) const override;
  void standDown(PoolDecision& decision, const PoolContext& context) const override;
  std::string leftToDrain(const PoolContext& context) const override;
};

}  // namespace trimtab::core
