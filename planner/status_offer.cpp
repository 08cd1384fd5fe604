#include <algorithm>

#include <fmt/core.h>

#include "planner/ranking.h"

namespace trimtab::planner {

Offer offerByStatus(const Pool& pool, const api::PoolStatus& status, const api::TrainingJob& job, Time now) {
  return {&pool, status.history, [&pool, &status, &job, now](const api::Placement& placement) -> Room {
            const api::Attempt* live = job.status.live();
            const int own = live != nullptr && live->placement.pool == pool.name ? live->placement.chips : 0;
            const bool fixed = pool.spec.scaling == api::Scaling::Fixed;
            const bool hasRoom = status.idleChips + own >= placement.chips;
            const int free =
                (fixed ? status.nodes : pool.maxNodes) * pool.chipsPerNode - status.busyChips + own;
            Room room{hasRoom ? 0 : placement.nodes, fixed, Obstacle::Unavailable};
            const auto avoided = std::ranges::find(job.status.avoid, pool.name, &api::AvoidedPool::pool);
            const api::Condition* ready = api::findCondition(status.conditions, "Ready");
            if (avoided != job.status.avoid.end() && now < avoided->until) {
              room.why = avoided->message;
            } else if (ready != nullptr && !ready->holds && (!hasRoom || pool.spec.paused)) {
              room.why = ready->message;
            } else if (free < placement.chips) {
              room.why = fmt::format("the pool is full: it has {} chips to give", std::max(0, free));
            } else {
              room.obstacle = Obstacle::None;
            }
            return room;
          }};
}

}  // namespace trimtab::planner
