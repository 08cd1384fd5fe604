// What a pool pays for chips that no job pays for.
#pragma once

#include "lifecycle/pool_step.h"

namespace trimtab::lifecycle {

// Of the idle chips, and of nodes that are still booting.
HourlyRate idleRate(const PoolObservation& seen);

void meterIdleTime(api::PoolStatus& status, const PoolObservation& seen, Time now);

// Adds the job's attempts whose end was noticed late to each pool's list.
void noteLateReleases(const api::JobStatus& job, std::map<std::string, std::vector<api::Attempt>>& byPool);

}  // namespace trimtab::lifecycle
