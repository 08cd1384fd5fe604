// A ranking, as plan and explain show it.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::cli {

Json toJson(const planner::Candidate& candidate, const api::Work& work);

// Lists the open candidates, and then the others with their reasons. It shows at most `maximum` of each.
std::string candidateTables(const planner::Ranking& ranking, std::size_t maximum);

}  // namespace trimtab::cli
