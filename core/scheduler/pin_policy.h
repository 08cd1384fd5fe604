// Keeps a job where it is if it may not be moved, or if too little is known to judge a move. It also cancels
// a move that is under way when either becomes true.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class PinPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
