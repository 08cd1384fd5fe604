// Keeps a job waiting, at no cost, until the jobs in its spec.after have succeeded.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Notes which of them have succeeded, so that they may be deleted.
void recordDependencies(ReconcileContext& context);

// Whether the job must wait. If so, this says why in the Placed condition.
bool awaitsDependencies(ReconcileContext& context);

}  // namespace trimtab::core
