// A capacity provider is one way of getting nodes. The scheduler works out how many nodes a pool's
// reservations lack, and the pool's provider turns that into actions. providers.cpp lists the providers.
#pragma once

#include "core/capacity/pool_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

struct PoolContext {
  const api::AcceleratorPool& resource;  // Its status is the one that the step began with.
  const PoolObservation& seen;
  const Tuning& tuning;
  Time now;

  // Otherwise the pool is paused or invalid.
  bool isActive() const { return !resource.spec.paused && seen.snapshot->pool().problem.empty(); }
};

// A provider has no state of its own. Whatever it must remember goes in the pool's status.
class CapacityProvider {
 public:
  virtual ~CapacityProvider() = default;

  // Exactly one provider must serve any spec.
  virtual bool serves(const api::PoolSpec& spec) const = 0;
  virtual planner::CapacityTraits traits() const = 0;

  // Asks for the nodes in the snapshot's shortfall, and gives back idle ones. If it cannot, it calls
  // backOff().
  virtual void advance(PoolDecision& decision, const PoolContext& context) const = 0;
  // Calls off whatever it has under way. It is called instead of advance() for a pool that is paused or
  // invalid, and for the pools of every other provider, because an admin may have just changed the spec.
  virtual void standDown(PoolDecision& /*decision*/, const PoolContext& /*context*/) const {}
  // Describes any nodes that would go on costing money if Trimtab were uninstalled now.
  virtual std::string leftToDrain(const PoolContext& /*context*/) const { return ""; }
};

}  // namespace trimtab::core
