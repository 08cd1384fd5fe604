// Takes a job's reservation from Checking through Provisioning to Ready, or revokes it.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires that the job has a reservation. It has none afterwards if that was revoked.
void advanceReservation(ReconcileContext& context);

// These two also serve a capacity request.

// If the check is the answer to the reservation's dry run, this keeps the job from where it was refused.
void takeDryRun(ReconcileContext& context, const api::Reservation& reservation, const Boxed<PodCheck>& check);
// If the nodes that came do not suit the pod, the job avoids the pool. It would otherwise buy such nodes
// again as soon as they had gone. Returns whether they were unsuited.
bool avoidUnsuitedNodes(ReconcileContext& context, const api::Reservation& reservation);

}  // namespace trimtab::core
