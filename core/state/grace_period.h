// How long it takes to stop a job cleanly.
#pragma once

#include <algorithm>

#include "api/job_spec.h"
#include "api/job_status.h"

namespace trimtab::core {

// How long the pods of this placement get between SIGTERM and SIGKILL.
inline Duration gracePeriod(const api::JobSpec& spec, const api::Placement& placement) {
  constexpr Duration kKubernetesDefault = 30s;
  return std::max({kKubernetesDefault, spec.checkpoint ? spec.checkpoint->saveTime : 0s,
                   spec.needsOn(placement.accelerator).gracePeriod});
}

// The time from the decision to stop until the job pays no more.
inline Duration timeToStop(const api::JobSpec& spec, const api::Placement& placement) {
  // The stop must reach the pods, and their end must be seen.
  constexpr Duration kStopDelay = 5s;
  return gracePeriod(spec, placement) + kStopDelay;
}

}  // namespace trimtab::core
