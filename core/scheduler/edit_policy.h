// Restarts a job whose spec has been edited so that its pods would differ. The trainers go on until the new
// pod has passed its dry run and its nodes are held, so an edit that cannot run stops nothing.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class EditPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
