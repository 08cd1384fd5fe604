// Gets a job its next nodes. It advances the job's reservation, asks the policies what the job should do, and
// starts an attempt if the reservation is then Ready.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires that the job is not Finished.
void placeJob(ReconcileContext& context);

}  // namespace trimtab::core
