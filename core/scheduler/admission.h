// Whether one job may take one placement now. The pool must have room, and the job must pass each check in
// turn.
#pragma once

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// The placement must lie wholly in this pool. Each slice of a multislice placement is admitted by itself.
planner::Fit admit(const SchedulingContext& context, const PoolSnapshot& pool,
                   const api::Placement& placement, std::optional<Duration> length);
// How much life a node of the pool must have left, if its nodes expire.
std::optional<Duration> lifeNeeded(const SchedulingContext& context, const planner::Pool& pool,
                                   const api::Placement& placement, std::optional<Duration> length);

}  // namespace trimtab::core
