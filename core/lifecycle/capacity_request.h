// A capacity request is a reservation that waits in the cloud's queue, while its job waits or runs elsewhere.
// RequestPolicy decides whether a job wants one. This file ends those that cannot succeed.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Requires that the job has one.
void advanceCapacityRequest(ReconcileContext& context);
// Does nothing if the job has none.
void withdrawRequest(ReconcileContext& context, const std::string& why);

// Whether the ProvisioningRequests that a Ready reservation names brought all of its nodes.
bool cameByOwnRequest(const ReconcileContext& context, const api::Reservation& reservation);

// Fills in what the pool needs to ask the cloud for a new reservation's nodes. The reservation takes the
// place of a capacity request in the same pool.
void prepareForCloud(ReconcileContext& context, api::Reservation& reservation);

}  // namespace trimtab::core
