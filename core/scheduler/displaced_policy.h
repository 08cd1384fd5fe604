#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

// Has a job save and leave when another job's reservation names it as a victim.
class DisplacedPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
