// Notices an attempt that holds chips and has stopped working, and reports it in the Stalled condition.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Tensor activity alone cannot show that chips are idle, because a trainer that computes in fp32 has none.
bool areIdle(std::optional<double> busy, std::optional<double> compute);

// Call one of these two with each fresh sample of a running attempt. A step that stands still is the only
// sign of a hung collective, which keeps its chips busy.
void watchStandingStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);
void watchMissingStep(ReconcileContext& context, api::Attempt& attempt, const MetricsSample& sample);

// Returns the attempt's end if one of its init containers has run for too long.
std::optional<Outcome> watchInitContainers(ReconcileContext& context, const api::Attempt& attempt,
                                           const std::vector<PodView>& pods);

}  // namespace trimtab::core
