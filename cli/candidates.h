// A ranking, as plan and explain show it.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::cli {

Json toJson(const planner::Candidate& candidate, const api::Work& work);

// Returns the keys that only plan adds to a candidate: its link, its speed in tokens, and the range of each
// estimate.
Json rangesJson(const planner::Candidate& candidate, const api::JobSpec& spec);

// Lists the open candidates, and then the others with their reasons.
std::string candidateTables(const planner::Ranking& ranking);

}  // namespace trimtab::cli
