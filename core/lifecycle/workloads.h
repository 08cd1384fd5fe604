// A job's Kueue Workloads. Each reservation has its own, which Kueue must admit before any node is bought.
// The attempt's batch Jobs then name them as prebuilt, so that Kueue can evict them.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Whether the job must wait because its queue is unusable, or someone has deactivated its Workload.
bool isBarredByKueue(ReconcileContext& context);

// Takes in what Kueue has decided about the reservation. Returns why it must be given up, if it must.
std::optional<std::string> followWorkloads(ReconcileContext& context, api::Reservation& reservation);

// Returns how the attempt ends, if Kueue has taken its quota away.
std::optional<Outcome> evictionOf(const ReconcileContext& context, const api::Attempt& attempt);

// Creates the Workloads that are missing, and deletes those that nothing needs.
void actOnWorkloads(ReconcileContext& context);

}  // namespace trimtab::core
