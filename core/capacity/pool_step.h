// One step in a pool's life. It holds nodes for reservations, has the pool's provider get the missing nodes
// and remove the idle ones, and brings the pool's status up to date.
#pragma once

#include "core/capacity/pool_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

PoolDecision step(const api::AcceleratorPool& pool, const PoolObservation& observation, const Tuning& tuning,
                  Time now);

}  // namespace trimtab::core
