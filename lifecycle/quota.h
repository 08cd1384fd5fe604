// Keeps a job from buying nodes for a gang that its namespace has no quota for.
#pragma once

#include <span>

#include "planner/ranking.h"

namespace trimtab::lifecycle {

// One resource of one ResourceQuota that covers every pod in the job's namespace.
struct QuotaLimit {
  std::string quota;
  std::string resource;
  double hard = 0;
  double used = 0;  // with what other jobs have been promised
};

// What the job is about to add to the resource's use, when `podsAlive` of its live attempt's pods have not
// ended.
double quotaPromisedTo(const api::TrainingJob& job, int podsAlive, const std::string& resource);

// Set if the gang would pass a limit, even once the job's present pods have gone.
std::optional<planner::Room> quotaObstacle(const api::TrainingJob& job, const api::Placement& placement,
                                           std::span<const QuotaLimit> limits);

}  // namespace trimtab::lifecycle
