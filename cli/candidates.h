// A ranking, as plan and explain show it.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::cli {

Json toJson(const planner::Candidate& candidate, const api::Work& work);

// The open candidates and then the others with their reasons, at most `most` of each.
std::string candidateTables(const planner::Ranking& ranking, std::size_t maximum);

}  // namespace trimtab::cli
