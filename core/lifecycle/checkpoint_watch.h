// Tells a job's owner when another checkpoint interval would save real money.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void watchCheckpointInterval(ReconcileContext& context);

}  // namespace trimtab::core
