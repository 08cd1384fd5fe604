#include "core/scheduler/allocation.h"

#include <algorithm>
#include <ranges>

#include "core/planner/moves.h"
#include "core/planner/pod_fit.h"
#include "core/state/job_state.h"

namespace trimtab::core {

api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes) {
  api::Demand demand = planner::demandOf(job, accelerator);
  for (const std::string& claim : job.spec.needsOn(accelerator).claims) {
    if (volumes.contains(claim) && volumes.at(claim).nodes)
      demand.nodeRules.push_back(*volumes.at(claim).nodes);
  }
  for (const api::RefusedNode& node : job.status.refusedNodes) demand.refusedNodes.push_back(node.name);
  return demand;
}

std::vector<Allocation> allocationsOf(const api::TrainingJob& job, int priority, const Volumes& volumes) {
  using Stage = Allocation::Stage;
  using TenMinutes = std::chrono::duration<std::int64_t, std::ratio<600>>;
  std::vector<Allocation> allocations;
  const auto add = [&](const api::Placement& placement, const std::vector<std::string>& nodeNames, Time since,
                       Stage stage) {
    for (const std::string& pool : placement.pools()) {
      allocations.push_back({job.meta.uid, placement.partIn(pool), nodeNames, since, stage, 0,
                             core::demandOf(job, placement.accelerator, volumes)});
    }
  };
  if (const auto& queued = job.status.queued) {
    allocations.push_back({job.meta.uid,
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
    for (Allocation& each : allocations) {
      if (each.isAttempt()) each.demand.requests = live->requestsGiven(each.demand.requests);
    }
    allocations.back().movable =
        planner::isMovable(job) && live->placement.nodes == 1 && live->profiled && !job.status.deadlineAtRisk;
    if (const auto eta = job.status.progress.eta)
      allocations.back().eta = std::chrono::floor<TenMinutes>(*eta);
  }
  if (const auto& reservation = job.status.reservation) {
    add(reservation->placement, reservation->nodeNames, reservation->since,
        stateOf(*reservation) == ReservationState::Checking ? Stage::Checking : Stage::Reserved);
    if (live != nullptr && !live->nodeNames.empty() &&
        reservation->purpose == api::MovePurpose::Consolidation)
      allocations.back().vacates = live->nodeNames.front();
  }
  return allocations;
}

bool onlyFirmsUp(const std::vector<Allocation>& before, const std::vector<Allocation>& after) {
  const auto quiet = [](const Allocation& each) {
    return each.stage == Allocation::Stage::Checking || each.isAttempt();
  };
  const auto keeps = [](const Allocation& old, const Allocation& next) {
    return old.stage <= next.stage && old.placement.sameAs(next.placement) &&
           (old.nodeNames.empty() || (old.nodeNames == next.nodeNames && old.since == next.since));
  };
  return std::ranges::all_of(before, quiet) && std::ranges::all_of(after, quiet) &&
         before.size() <= after.size() &&
         std::ranges::equal(before, after | std::views::take(before.size()), keeps);
}

}  // namespace trimtab::core
