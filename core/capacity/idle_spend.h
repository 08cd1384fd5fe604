// What a pool pays for chips that no job pays for.
#pragma once

#include "core/capacity/pool_step.h"

namespace trimtab::core {

// Counts the nodes that are billed whether or not they exist. A Reserved pool's limit gives its reservation's
// size.
int reservedNodes(const planner::Pool& pool);
// Returns the VMs that are billed, and have no Node yet.
std::vector<const InstanceView*> bootingInstances(const PoolSnapshot& snapshot,
                                                  const std::optional<CloudView>& cloud);

// Returns the price of the pool's idle chips, and of its nodes that are still booting.
HourlyRate idleRate(const PoolSnapshot& snapshot, const std::optional<CloudView>& cloud);

void meterIdleTime(api::PoolStatus& status, const PoolObservation& seen, Time now);

}  // namespace trimtab::core
