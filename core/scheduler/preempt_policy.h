#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

// Reserves chips that other jobs hold, for a job of higher priority or one that would miss its deadline. The
// reservation names its victims, which DisplacedPolicy stops once its pod has passed the dry run.
class PreemptPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
