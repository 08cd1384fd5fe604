// Which sizes a job may take in a pool, and what rules a size out whatever the pool's state.
#pragma once

#include "api/training_job.h"
#include "planner/pool.h"

namespace trimtab::planner {

// The size the job asked for in this pool's family, or the fewest of its chips that hold the model.
int askedChips(const api::TrainingJob& job, const Pool& pool);

// The sizes worth listing for the pool. Never empty, so that every pool gets a verdict.
std::vector<int> sizesToConsider(const api::TrainingJob& job, const Pool& pool);

api::Placement placementIn(const Pool& pool, int chips);

// The limits a user can edit while the job runs: capacity, minChips and maxChips.
Result<> checkEditableLimits(const api::TrainingJob& job, const Pool& pool, int chips);

// Everything in the two specs, those limits included. An error says what to change.
Result<> checkFit(const api::TrainingJob& job, const Pool& pool, int chips);

}  // namespace trimtab::planner
