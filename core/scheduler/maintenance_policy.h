// Has a job save and leave before its node's host stops it. No other move may hinder that.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class MaintenancePolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

// A job with a checkpoint has no use for a node with less life left than this, since it would have to begin
// leaving at once.
Duration timeToLeave(const SchedulingContext& context, const api::Placement& placement);
// Whether the job runs on nodes that are about to reach their end, and must save and go on elsewhere.
bool mustLeaveExpiringNodes(const SchedulingContext& context);

}  // namespace trimtab::core
