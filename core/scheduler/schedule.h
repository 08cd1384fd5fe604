// Steps a set of jobs. Those that want chips at the same moment get them by priority. Within one priority,
// the chips are shared out so that the jobs' total cost is least.
#pragma once

#include <functional>

#include "core/scheduler/snapshot.h"
#include "core/state/job_decision.h"

namespace trimtab::core {

struct PendingJob {
  // Steps the job against the snapshot as it is now, and changes nothing.
  std::function<JobDecision(const std::optional<api::Placement>& allotment)> decide;
  // Takes a decision as the job's status, and adds its allocations to the snapshot.
  std::function<void(JobDecision)> accept;
  int priority = 0;
};

// The jobs must come oldest first.
void schedule(const std::vector<PendingJob>& jobs, const Snapshot& snapshot);

}  // namespace trimtab::core
