// The live attempt: what ends it, and what follows once every one of its pods is confirmed ended.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Takes a job from Starting to Running, from either of those or Moving to Stopping, and out of Stopping.
void superviseAttempt(ReconcileContext& context);

// Whether the attempt is older than its job, whose status must then have come from a backup.
bool wasRestored(const ReconcileContext& context, const api::Attempt& attempt);

// Ends the live attempt, whose pods are known to have ended though nothing is known of how.
void closeUnseenAttempt(ReconcileContext& context, Outcome outcome);

}  // namespace trimtab::core
