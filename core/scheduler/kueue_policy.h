#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

// Puts a job that no flavor has quota for into Kueue's queue, where Kueue alone decides its turn and whom it
// displaces. It takes the job out again if another flavor has quota first.
class KueuePolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
