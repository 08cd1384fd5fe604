// Has a job save and leave before its node's host stops it. No other move may hinder that.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class MaintenancePolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
