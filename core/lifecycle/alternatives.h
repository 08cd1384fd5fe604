// Keeps the best few placements in the status. The job's owner may not be allowed to read pools or nodes, and
// only the operator knows what is really open to the job.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void recordAlternatives(ReconcileContext& context);

}  // namespace trimtab::core
