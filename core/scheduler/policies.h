// Asks each policy in turn what to do with a job, until one of them decides.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

std::vector<Command> askPolicies(const SchedulingContext& context);

// Whether they would have a running job do anything but go on as it is.
bool wouldChangeCourse(const SchedulingContext& context);

}  // namespace trimtab::core
