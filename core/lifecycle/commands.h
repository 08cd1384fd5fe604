// Applies what the scheduler's policies propose. Every move and every choice of a placement goes through
// here.
#pragma once

#include "core/lifecycle/reconcile_context.h"
#include "core/scheduler/policy.h"

namespace trimtab::core {

void applyCommand(ReconcileContext& context, Command command);
// Asks the policies, and applies their commands in order.
void applyPolicies(ReconcileContext& context);

}  // namespace trimtab::core
