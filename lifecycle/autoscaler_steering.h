// Getting nodes from an autoscaler, through pods alone. Private to lifecycle/.
#pragma once

#include "lifecycle/pool_step.h"

namespace trimtab::lifecycle {

// Unless `active`, it only removes placeholders.
void steerAutoscaler(PoolDecision& decision, const api::Meta& pool, const PoolObservation& seen, bool active,
                     const Tuning& tuning, Time now);

}  // namespace trimtab::lifecycle
