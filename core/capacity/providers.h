// The list of capacity providers.
#pragma once

#include <span>

#include "core/capacity/provider.h"

namespace trimtab::core {

std::span<const CapacityProvider* const> allProviders();
const CapacityProvider& providerFor(const api::PoolSpec& spec);

// Fills in what the catalog and the pool's provider know about it.
planner::Pool resolvePool(const api::AcceleratorPool& resource);

}  // namespace trimtab::core
