// Asks each policy in turn what to do with a job, until one of them decides.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

std::vector<Command> askPolicies(const SchedulingContext& context);

}  // namespace trimtab::core
