// Moves a job to another size, accelerator or pool when the move pays for itself. It reserves the new nodes,
// weighs the move again once they are held, and only then stops the trainers.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class RightsizePolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
