// Watches the training step for a spike, and for a resume that lost work.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Whether the sample's step lies further ahead than the trainer could have come. Requires a step.
bool isSpike(const ReconcileContext& context, const api::Attempt& attempt, const MetricsSample& sample);

// It must be called with each fresh sample that has a step and is no spike, before that step is recorded.
void watchStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);

}  // namespace trimtab::core
