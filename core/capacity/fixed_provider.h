// A pool with scaling Fixed has the nodes that someone else gave it. Jobs wait for them, and none is added or
// removed.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

class FixedProvider final : public CapacityProvider {
 public:
  bool serves(const api::PoolSpec& spec) const override { return spec.scaling == api::Scaling::Fixed; }
  planner::CapacityTraits traits() const override { return {.elastic = false}; }
  void advance(PoolDecision& /*decision*/, const PoolContext& /*context*/) const override {}
};

}  // namespace trimtab::core
