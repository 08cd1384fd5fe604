// Says why a job stays where it is, when no other policy has found a reason to move it. It must come last.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class StayPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
