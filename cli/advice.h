// The advice of trimtab plan, and the assumptions behind it, as they are read and shown.
#pragma once

#include "core/planner/advice.h"

namespace trimtab::cli {

struct Assumed {
  planner::Assumptions ranking;
  planner::AdviceAssumptions advice;
};

// From NAME=VALUE pairs.
Result<Assumed> parseAssumptions(const std::vector<std::string>& pairs);
Json assumptionsJson(const Assumed& assumed);
std::string assumptionsText(const Assumed& assumed);
// Gives only those that the ranking rests on, in a sentence.
std::string assumptionsSummary(const Assumed& assumed);

Json adviceJson(const planner::Advice& advice, const api::Work& work);
std::string adviceText(const planner::Advice& advice, const planner::Ranking& ranking);
// Returns a sentence for each saving that changes how the job is run, and not what it learns.
std::vector<std::string> savingsOf(const planner::Advice& advice, const planner::Ranking& ranking,
                                   const api::TrainingJob& job);

}  // namespace trimtab::cli
