// One step in a job's life. It takes the stored status and what has been observed, and returns the next
// status and the actions that follow from it. docs/reference/architecture.md shows the states that a job goes
// through.
#pragma once

#include "core/scheduler/snapshot.h"
#include "core/state/job_decision.h"
#include "core/state/tuning.h"

namespace trimtab::core {

// It may try changes on the snapshot, but leaves it as it was.
JobDecision step(const api::TrainingJob& job, const JobObservation& observation, Snapshot& snapshot,
                 const Tuning& tuning, Time now);

// Ranks the job again, at about half the cost of a step. Returns false only if a step would do no more than
// bring its figures and messages up to date, given that nothing but the pools has changed since the last.
bool needsStep(const api::TrainingJob& job, const JobObservation& observation, Snapshot& snapshot,
               const Tuning& tuning, Time now);

}  // namespace trimtab::core
