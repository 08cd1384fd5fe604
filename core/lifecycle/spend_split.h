// Sorts a job's spend by what it bought. No part may ever fall, so training counts as useful only once it is
// saved.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// `before` is the status as the step found it.
void splitSpend(ReconcileContext& context, const api::JobStatus& before);

}  // namespace trimtab::core
