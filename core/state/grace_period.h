// How long it takes to stop a job cleanly.
#pragma once

#include <algorithm>

#include "api/job_spec.h"

namespace trimtab::core {

// How long the pods get between SIGTERM and SIGKILL, unless the template gives longer.
inline Duration gracePeriod(const api::JobSpec& spec) {
  constexpr Duration kKubernetesDefault = 30s;
  return std::max(kKubernetesDefault, spec.checkpoint ? spec.checkpoint->saveTime : 0s);
}

// The time from the decision to stop until the job pays no more.
inline Duration timeToStop(const api::JobSpec& spec) {
  // The stop must reach the pods, and their end must be seen.
  constexpr Duration kStopDelay = 5s;
  return gracePeriod(spec) + kStopDelay;
}

}  // namespace trimtab::core
