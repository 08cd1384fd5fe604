#include "core/scheduler/stay_policy.h"

#include <fmt/core.h>

#include "core/planner/moves.h"
#include "core/state/job_state.h"

namespace trimtab::core {

Proposal StayPolicy::propose(const SchedulingContext& context) const {
  if (!inState<state::Running>(context.job.status)) return {};
  const planner::Ranking& ranking = context.rank();
  const planner::Candidate* nearest = planner::bestMove(ranking);
  const std::string why =
      nearest != nullptr ? explainMove(context.job, ranking, *nearest, false) : "no other placement is open";
  return decide(SetCondition{
      api::condition::kRightsized, true, "Staying", why,
      Notice{false, "Staying",
             fmt::format("Staying on {}: {}", describe(ranking.staying->placement),
                         nearest != nullptr ? "no move repays itself" : "no other placement is open")}});
}

}  // namespace trimtab::core
