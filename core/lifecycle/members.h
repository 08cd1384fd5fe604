// What a job must do differently because a member cluster can go out of reach, and has no owner references.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Whether a new leader has yet to hear from a cluster that the job uses or may use. That takes seconds.
bool awaitsFirstContact(const ReconcileContext& context);

// Whether nothing can be seen of the attempt's pods. That is never taken for their end.
bool isCutOff(const ReconcileContext& context, const api::Attempt& attempt);

// Returns whether the job is blocked, because its live attempt is cut off. It ends that attempt only on the
// word of the cloud, or of the job's owner.
bool isBlockedByCluster(ReconcileContext& context);

// Returns whether a job with no live attempt is blocked, because a cluster that is out of reach may have an
// attempt that its status does not record.
bool mayRunUnrecorded(ReconcileContext& context);

// Says in a condition which of the job's clusters cannot be used, and why.
void flagUnavailableClusters(ReconcileContext& context);

// Keeps the finalizer on a job that has anything in a member, and takes back the actions that must wait for
// that finalizer or for a cluster. It must come after every other action.
void guardMembers(ReconcileContext& context);

}  // namespace trimtab::core
