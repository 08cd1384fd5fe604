// Watches the training step for a stall, and for a resume that lost work. Utilisation cannot show a stall,
// because a hung collective keeps its chips busy.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// It must be called with each fresh sample that has a step, before that step is recorded.
void watchStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);

}  // namespace trimtab::core
