#include "core/scheduler/policy.h"

#include <algorithm>

#include "core/planner/preferences.h"

namespace trimtab::core {

void warnOfSplit(Proposal& proposal, const api::TrainingJob& job, const api::Placement& placement) {
  if (std::ranges::any_of(job.status.attempts,
                          [](const api::Attempt& each) { return each.placement.nodes > 1; }))
    return;
  if (std::string warning = planner::splitWarning(job.spec, placement); !warning.empty())
    proposal.commands.emplace_back(Notice{true, "SplitOverPods", std::move(warning)});
}

}  // namespace trimtab::core
