// Takes in an edit to the spec. It forgets what the edit has made untrue, marks an attempt whose pods would
// now differ, and reopens a job that has been fixed or given more steps. EditPolicy does the restart.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// It must come before anything else reads the status.
void absorbEdit(ReconcileContext& context);

// Records what a new attempt's pods are made from.
void stampAttempt(const api::TrainingJob& job, api::Attempt& attempt);

}  // namespace trimtab::core
