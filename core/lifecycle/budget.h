// Stops a job before its spend passes spec.goal.budgetUSD.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Whether the job must begin to save now. If not, it arranges to be stepped when it must.
bool mustStopForBudget(ReconcileContext& context);
// How long the live attempt may last within the job's budget, if the job has one.
std::optional<Duration> attemptLimit(const api::TrainingJob& job);

}  // namespace trimtab::core
