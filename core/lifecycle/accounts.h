// A job's spend, its progress and what they project to. A job pays for its chips from the moment that it
// holds them.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void advanceProgress(ReconcileContext& context);
// Ends the attempt's charges at `endTime`, and takes back the progress that it did not save.
void closeAccounts(ReconcileContext& context, api::Attempt& attempt, Time endTime);
// Brings the meter up to now. It must follow every change to what the job holds.
void settleAccounts(ReconcileContext& context);

// A pool's price may change under a running job. If the price is no longer known, the placement's own stands.
HourlyRate currentRateOf(const api::Placement& placement, const Snapshot& snapshot);

}  // namespace trimtab::core
