// Growing and shrinking a pool with scaling Operator. Private to lifecycle/.
#pragma once

#include "lifecycle/pool_step.h"

namespace trimtab::lifecycle {

// Marks the pool as unable to supply nodes for a while, unless it already is.
void backOff(PoolDecision& decision, const std::string& why, const Tuning& tuning, Time now);

// The next of these after each failure.
const std::string& zoneToTry(const std::vector<std::string>& zones, const api::PoolStatus& status);

// `cloud` must be a successful look at a pool that has no autoscaler.
void scalePool(PoolDecision& decision, const PoolBook& book, const CloudView& cloud, const Tuning& tuning,
               Time now);

}  // namespace trimtab::lifecycle
