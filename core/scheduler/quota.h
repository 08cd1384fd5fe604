// Keeps a job from buying nodes for a gang that its namespace has no quota for.
#pragma once

#include <span>

#include "core/planner/ranking.h"
#include "core/state/job_observation.h"

namespace trimtab::core {

// What the job is about to add to the resource's use in one cluster, when `podsAlive` of its live attempt's
// pods have not ended. `inDoubt` lists placements that it has given up in a status that is not stored yet.
double quotaPromisedTo(const api::TrainingJob& job, std::span<const api::Placement> inDoubt, int podsAlive,
                       const std::string& cluster, const std::string& resource);

// Set if the gang would pass a limit, even once the job's `podsAlive` present pods have gone.
std::optional<planner::Objection> quotaObjection(const api::TrainingJob& job, int podsAlive,
                                                 const api::Placement& placement,
                                                 std::span<const QuotaLimit> limits);

}  // namespace trimtab::core
