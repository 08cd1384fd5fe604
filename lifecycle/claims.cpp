#include "lifecycle/claims.h"

#include <algorithm>
#include <ranges>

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
  using TenMinutes = std::chrono::duration<std::int64_t, std::ratio<600>>;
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
  const api::Attempt* live = job.status.live();
  if (live != nullptr) {
    add(live->placement, live->nodeNames, live->startTime,
        live->runningTime ? Stage::Running : Stage::Starting);
    claims.back().movable = job.movable() && live->placement.nodes == 1 &&
                            api::conditionHolds(job.status.conditions, api::condition::kProfiled) &&
                            !api::conditionHolds(job.status.conditions, api::condition::kDeadlineAtRisk);
    if (const auto eta = job.status.progress.eta) claims.back().eta = std::chrono::floor<TenMinutes>(*eta);
  }
  if (const auto& target = job.status.target) {
    add(target->placement, target->nodeNames, target->since,
        target->checked ? Stage::Target : Stage::Unchecked);
    if (live != nullptr && !live->nodeNames.empty() && target->purpose == api::MovePurpose::Consolidation)
      claims.back().vacates = live->nodeNames.front();
  }
  return claims;
}

bool onlyFirmsUp(const std::vector<Claim>& before, const std::vector<Claim>& after) {
  const auto quiet = [](const Claim& claim) {
    return claim.stage == Claim::Stage::Unchecked || claim.stage >= Claim::Stage::Starting;
  };
  const auto keeps = [](const Claim& old, const Claim& next) {
    return old.stage <= next.stage && old.placement.sameAs(next.placement) &&
           (old.nodeNames.empty() || (old.nodeNames == next.nodeNames && old.since == next.since));
  };
  return std::ranges::all_of(before, quiet) && std::ranges::all_of(after, quiet) &&
         before.size() <= after.size() &&
         std::ranges::equal(before, after | std::views::take(before.size()), keeps);
}

}  // namespace trimtab::lifecycle
