// Moves a small job to a fuller node of its pool, when removing the node that this frees repays the move.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class ConsolidatePolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
