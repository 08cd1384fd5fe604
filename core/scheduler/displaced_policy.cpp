#include "core/scheduler/displaced_policy.h"

#include <fmt/core.h>

#include "core/planner/moves.h"

namespace trimtab::core {

Proposal DisplacedPolicy::propose(const SchedulingContext& context) const {
  const api::Attempt* attempt = context.job.status.live();
  if (attempt == nullptr || attempt->end || !context.tuning.preemption || !planner::isMovable(context.job))
    return {};
  for (const std::string& name : attempt->placement.pools()) {
    const PoolSnapshot* pool = context.snapshot.pool(name);
    const Allocation* own = pool != nullptr ? pool->attemptOf(context.job.meta.uid) : nullptr;
    const Allocation* other = own != nullptr ? pool->queue().displacerOf(*own) : nullptr;
    if (other == nullptr || other->stage != Allocation::Stage::Reserved ||
        other->priority < context.seen.priority)
      continue;
    const std::string why = fmt::format(
        "{} {}",
        other->job.ns == context.job.meta.ns ? "job " + other->job.name : "a job in another namespace",
        other->priority > context.seen.priority ? "has a higher priority"
                                                : "would otherwise miss its deadline");
    return decide(Stop{api::AttemptEnd::Displaced, why, other->jobUid},
                  Notice{false, "Displaced", "Saving and making room, because " + why});
  }
  return {};
}

}  // namespace trimtab::core
