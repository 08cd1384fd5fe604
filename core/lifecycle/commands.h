// Applies what the scheduler's policies propose. Every move and every choice of a placement goes through
// here.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void applyPolicies(ReconcileContext& context);

}  // namespace trimtab::core
