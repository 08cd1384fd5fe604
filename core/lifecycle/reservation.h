// Takes a job's reservation from Checking through Provisioning to Ready, or revokes it.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires that the job has a reservation. It has none afterwards if that was revoked.
void advanceReservation(ReconcileContext& context);

}  // namespace trimtab::core
