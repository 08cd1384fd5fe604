// Keeps a job's place in the cloud's queue, as flex-start has one, for as long as it would use the nodes. The
// wait costs nothing, so the job may run elsewhere meanwhile. Once the nodes are there, they are a placement
// like any other, and the usual policies start or move the job.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

class RequestPolicy final : public Policy {
 public:
  Proposal propose(const SchedulingContext& context) const override;
};

}  // namespace trimtab::core
