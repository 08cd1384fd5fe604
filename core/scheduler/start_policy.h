// Gives a Queued job the best placement that is open. If none is, it says why, and queues the job for a full
// pool.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class StartPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
