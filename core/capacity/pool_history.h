// What a pool's past says of its future. Private to lifecycle/.
#pragma once

#include "core/capacity/pool_step.h"

namespace trimtab::core {

// `before` is the record as the step found it.
void learnFromPool(PoolDecision& decision, const api::PoolStatus& before, const PoolObservation& seen,
                   Time now);

}  // namespace trimtab::core
