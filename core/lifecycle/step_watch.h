// Watches the training step for a spike, and for a resume that lost work.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// What the job's messages call its step.
std::string stepName(const ReconcileContext& context);

// Notes where the step comes from, and its total. If either has changed, the attempt's earlier steps counted
// something else, and are forgotten. Requires a step.
void followSignal(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);

// Whether the sample's step lies further ahead than the trainer could have come. Requires a step.
bool isSpike(const ReconcileContext& context, const api::Attempt& attempt, const MetricsSample& sample);

// It must be called with each fresh sample that has a step and is no spike, before that step is recorded.
void watchStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);

}  // namespace trimtab::core
