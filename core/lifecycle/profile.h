// Turns metrics samples into progress and measurements. A sample that is missing, old, from an earlier
// attempt or from the warm-up counts as unknown, and never as zero.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

void absorbSample(ReconcileContext& context);

// Gives a new job what earlier runs of its model measured.
void inheritProfileHistory(ReconcileContext& context);
// Keeps what this job has measured for later runs.
void saveProfileHistory(ReconcileContext& context);
// Runs share a history only within a namespace, and only if a step is the same work in both. The key is
// stored, so its format must not change. It is empty for a job with no spec.model.name.
std::string profileKey(const api::TrainingJob& job);

}  // namespace trimtab::core
