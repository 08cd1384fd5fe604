// Chooses the jobs that must save and leave so that another can start. On each node the method is the
// Kubernetes scheduler's: take off all that may be displaced, then put back those that would lose most for as
// long as the pod fits.
#pragma once

#include "core/scheduler/room.h"
#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {

// Jobs of lower priority may always be displaced. With `forDeadline`, so may those of the job's own priority
// that can spare the time. Returns nothing if that would not make room.
std::optional<Room> chooseVictims(const SchedulingContext& context, const planner::Candidate& candidate,
                                  bool forDeadline);

}  // namespace trimtab::core
