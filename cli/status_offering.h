// What a pool can offer a job, as far as their two statuses tell. The CLI may not be allowed to read nodes.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::cli {

// The result refers to the pool, its status and the job, which must outlive it.
planner::Offering offeringByStatus(const planner::Pool& pool, const api::PoolStatus& status,
                                   const api::TrainingJob& job, Time now);

}  // namespace trimtab::cli
