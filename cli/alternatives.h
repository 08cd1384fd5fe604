// The placements that trimtab explain compares. The operator's own ranking, in the job's status, has the last
// word. If the user may read pools, the command adds the placements that the status has no room for.
#pragma once

#include "api/training_job.h"
#include "cli/session.h"
#include "core/planner/ranking.h"

namespace trimtab::cli {

// It is empty if the user may not list pools.
planner::Ranking rankByPoolStatus(Session& session, const api::TrainingJob& job, Time now);

// `waiting` says why the job holds nothing, if it does not.
Json alternativesJson(const api::TrainingJob& job, const planner::Ranking& others,
                      const std::string& waiting);
std::string alternativesText(const api::TrainingJob& job, const planner::Ranking& others);

}  // namespace trimtab::cli
