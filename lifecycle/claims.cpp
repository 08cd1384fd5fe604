#include "lifecycle/claims.h"

#include "planner/pod_fit.h"

namespace trimtab::lifecycle {

api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes) {
  api::Demand demand = planner::demandOf(job, accelerator);
  for (const std::string& claim : job.spec.needsOn(accelerator).claims) {
    if (volumes.contains(claim) && volumes.at(claim).nodes)
      demand.nodeRules.push_back(*volumes.at(claim).nodes);
  }
  return demand;
}

std::vector<Claim> claimsOf(const api::TrainingJob& job, int priority, const Volumes& volumes) {
  using Stage = Claim::Stage;
  std::vector<Claim> claims;
  const auto add = [&](const api::Placement& placement, const std::vector<std::string>& nodeNames, Time since,
                       Stage stage) {
    for (const std::string& pool : placement.pools()) {
      claims.push_back({job.meta.uid, placement.partIn(pool), nodeNames, since, stage, 0,
                        lifecycle::demandOf(job, placement.accelerator, volumes)});
    }
  };
  if (const auto& queued = job.status.queued) {
    claims.push_back({job.meta.uid,
                      {.pool = queued->pool, .chips = queued->chips},
                      {},
                      queued->since,
                      queued->overdue ? Stage::Overdue : Stage::Queued,
                      priority});
  }
  if (const api::Attempt* live = job.status.live())
    add(live->placement, live->nodeNames, live->startTime,
        live->runningTime ? Stage::Running : Stage::Starting);
  if (const auto& target = job.status.target)
    add(target->placement, target->nodeNames, target->since,
        target->checked ? Stage::Target : Stage::Unchecked);
  return claims;
}

}  // namespace trimtab::lifecycle
