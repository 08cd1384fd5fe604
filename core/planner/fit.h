// Which sizes a job may take in a pool, and what rules a size out whatever the pool's state.
#pragma once

#include "api/training_job.h"
#include "core/planner/model_size.h"
#include "core/planner/pool.h"
#include "core/planner/shape.h"

namespace trimtab::planner {

// Returns the shape's memory in bytes. It is infinite for a chip that the catalog does not list, so that such
// a chip is tried.
double memoryOf(const Shape& shape);

// Estimates the need on this many chips from the spec, and narrows it by what the job's attempts have shown.
MemoryNeed memoryNeeded(const api::TrainingJob& job, int chips);

// The size the job asked for in this pool's family, or the fewest of its chips that hold the model.
int askedChips(const api::TrainingJob& job, const Pool& pool);

// The sizes worth listing for the pool. Never empty, so that every pool gets a verdict.
std::vector<int> sizesToConsider(const api::TrainingJob& job, const Pool& pool);

// `chips` are the trainer's, and `others` are those of each pod's other containers. Without `chipsPerPod`, a
// trainer may take a whole node.
api::Placement placementIn(const Pool& pool, int chips, const api::PodChips& others = {},
                           int chipsPerPod = 0);
api::Placement placementOf(const api::TrainingJob& job, const Pool& pool, int chips);

// Whether the job's types, topology, clusters, pools and selector admit the pool.
bool isChosenKind(const api::JobSpec& spec, const Pool& pool);

// A running job that breaks these is moved if it may be: capacity, minChips, maxChips and goal.maxHourlyUSD.
Result<> checkEditableLimits(const api::TrainingJob& job, const Pool& pool, int chips);

// Whether an edited spec still asks for this hardware and this shape, in one of the placement's pools.
bool stillAllows(const api::TrainingJob& job, const Pool& pool, const api::Placement& placement);

// Checks everything in the two specs, including those limits. An error says what to change.
Result<> checkFit(const api::TrainingJob& job, const Pool& pool, int chips);

}  // namespace trimtab::planner
