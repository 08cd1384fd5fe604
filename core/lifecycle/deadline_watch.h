// Reports whether the job is expected to meet its deadline.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void watchDeadline(ReconcileContext& context);

}  // namespace trimtab::core
