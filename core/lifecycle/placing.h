// Gets a job its next nodes. It advances the job's reservation, starts an attempt when that is Ready, and
// asks the policies what the job should do next.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires that the job is not Finished.
void placeJob(ReconcileContext& context);

}  // namespace trimtab::core
