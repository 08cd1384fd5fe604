// Steps a set of jobs so that those wanting nodes at the same moment get them by priority, and then by gain.
#pragma once

#include "lifecycle/job_step.h"

namespace trimtab::lifecycle {

struct Player {
  // Steps the job against the books as they are now, and changes nothing.
  std::function<JobDecision(const std::optional<api::Placement>& allotment)> decide;
  // Takes a decision as the job's record, and brings the books up to date with it.
  std::function<void(JobDecision)> accept;
  int priority = 0;
};

// `players` come oldest first. `pools` must stay valid, and current, through every accept().
void takeTurns(const std::vector<Player>& players, std::span<const PoolSight> pools);

}  // namespace trimtab::lifecycle
