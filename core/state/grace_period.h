// How long it takes to stop a job cleanly.
#pragma once

#include <algorithm>

#include "api/job_spec.h"
#include "api/job_status.h"

namespace trimtab::core {

// A job says that it is blocked if its pods have not ended this long after their grace period.
inline constexpr Duration kStopTimeout = 1min;

// How long the pods of this placement get between SIGTERM and SIGKILL.
inline Duration gracePeriod(const api::JobSpec& spec, const api::Placement& placement) {
  constexpr Duration kKubernetesDefault = 30s;
  return std::max({kKubernetesDefault, spec.checkpoint ? spec.checkpoint->saveTime : 0s,
                   spec.needsOn(placement.accelerator).gracePeriod});
}

inline Duration gracePeriod(const api::JobSpec& spec, const api::Attempt& attempt) {
  return attempt.graceSeconds ? fromSeconds(*attempt.graceSeconds) : gracePeriod(spec, attempt.placement);
}

// The time from the decision to stop an attempt, or one on this placement, until the job pays no more.
Duration timeToStop(const api::JobSpec& spec, const auto& attemptOrPlacement) {
  // The stop must reach the pods, and their end must be seen.
  constexpr Duration kStopDelay = 5s;
  return gracePeriod(spec, attemptOrPlacement) + kStopDelay;
}

// The least that is worth paying for. Any shorter attempt could do no more than start and stop.
inline Duration shortestAttempt(const api::JobSpec& spec, const api::Placement& placement, Duration startup) {
  return startup + 2 * timeToStop(spec, placement);
}

}  // namespace trimtab::core
