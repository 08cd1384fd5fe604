// Learns how long a pool's nodes take to boot, how often they are preempted, and how often the pool has
// stock.
#pragma once

#include "core/capacity/pool_step.h"

namespace trimtab::core {

// `before` is the status as the step found it.
void learnFromPool(PoolDecision& decision, const api::PoolStatus& before, const PoolObservation& seen,
                   Time now);

}  // namespace trimtab::core
