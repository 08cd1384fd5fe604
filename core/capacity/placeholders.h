// Placeholder pods make an autoscaler bring nodes. Each asks for all the chips of one.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

// A number of placeholders for each zone, where "" is any zone.
using CountByZone = std::map<std::string, int>;

// Adds a placeholder for each of these nodes. Left to itself, an autoscaler spreads a gang over its zones, so
// each gets a zone if the pool's are known.
void addPinned(CountByZone& wanted, const CountByZone& nodes, const planner::Pool& pool,
               const api::PoolStatus& status);

// Keeps as many of the `existing` ones as are wanted, in their order, and creates or deletes the rest. It
// leaves alone any placeholder that is not among them.
void setPlaceholders(PoolDecision& decision, const PoolContext& context, CountByZone wanted,
                     const std::vector<Placeholder>& existing, const api::Requests& requests = {});

// Backs off if the autoscaler has refused to bring a node that is missing. Returns whether it has.
bool heedRefusal(PoolDecision& decision, const PoolContext& context);

}  // namespace trimtab::core
