#include "cli/status_offering.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::cli {

planner::Offering offeringByStatus(const planner::Pool& pool, const api::PoolStatus& status,
                                   const api::TrainingJob& job, Time now) {
  using planner::RejectReason;
  return {
      &pool, status.history,
      [&pool, &status, &job, now](const api::Placement& placement,
                                  std::optional<Duration> /*length*/) -> planner::Fit {
        const api::Attempt* live = job.status.live();
        const int own = live != nullptr && live->placement.pool == pool.name ? live->placement.chips : 0;
        const bool hasRoom = status.idleChips + own >= placement.chips;
        const int free =
            (pool.traits.elastic ? pool.maxNodes : status.nodes) * pool.chipsPerNode - status.busyChips + own;
        const auto verdict = [&](RejectReason reason, std::string why) {
          return planner::Fit{hasRoom ? 0 : placement.nodes, !pool.traits.elastic, reason, std::move(why)};
        };

        const auto avoided = std::ranges::find(job.status.avoid, pool.name, &api::AvoidedPool::pool);
        if (avoided != job.status.avoid.end() && now < avoided->until)
          return verdict(RejectReason::Avoided, avoided->message);
        const api::Condition* ready = api::findCondition(status.conditions, "Ready");
        if (ready != nullptr && !ready->holds && (!hasRoom || pool.spec.paused))
          return verdict(pool.spec.paused ? RejectReason::Paused : RejectReason::Stockout, ready->message);
        if (free < placement.chips)
          return verdict(RejectReason::Busy, fmt::format("the pool is full: it has {} to give",
                                                         counted(std::max(0, free), "chip")));
        return verdict(RejectReason::None, "");
      }};
}

}  // namespace trimtab::cli
