// Checks a pool against the cluster that it is in. The verdicts go in its status, where they outlast a
// restart.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

// Records what its ComputeClass or NodePool says, or why that or a resource that it needs cannot be used.
void followSource(api::PoolStatus& status, const PoolContext& context);
// Has a placeholder dry-run after each edit, and again for as long as it is refused.
void checkAdmission(PoolDecision& decision, const PoolContext& context);

}  // namespace trimtab::core
