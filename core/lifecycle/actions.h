// Works out a job's API calls. They follow from its status and its pods alone, so after a crash the same
// calls are made again.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void deriveActions(ReconcileContext& context);

}  // namespace trimtab::core
