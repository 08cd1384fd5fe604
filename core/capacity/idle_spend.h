// What a pool pays for chips that no job pays for.
#pragma once

#include "core/capacity/pool_step.h"

namespace trimtab::core {

// Returns the price of the pool's idle chips, and of its nodes that are still booting.
HourlyRate idleRate(const PoolSnapshot& snapshot, const std::optional<CloudView>& cloud);

void meterIdleTime(api::PoolStatus& status, const PoolObservation& seen, Time now);

}  // namespace trimtab::core
