// What a pool pays for chips that no job pays for.
#pragma once

#include "lifecycle/pool_step.h"

namespace trimtab::lifecycle {

// Of the idle chips, and of nodes that are still booting.
HourlyRate idleRate(const PoolBook& book, const std::optional<CloudView>& cloud);

void meterIdleTime(api::PoolStatus& status, const PoolObservation& seen, Time now);

}  // namespace trimtab::lifecycle
