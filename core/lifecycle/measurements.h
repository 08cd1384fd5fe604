// Averages an attempt's samples into the measurement of its shape.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Moves the mean by `weight` towards the value, if there is one.
void blend(std::optional<double>& mean, const std::optional<double>& value, double weight);

// Utilisation from before `warm` is left out, because it includes the trainer's start-up.
const api::Measurement& recordMeasurement(ReconcileContext& context, api::Attempt& attempt,
                                          const MetricsSample& sample, Time warm);

void forgetMeasurement(api::JobStatus& status, const api::Placement& placement);

}  // namespace trimtab::core
