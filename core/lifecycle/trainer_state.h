#pragma once

#include "core/state/job_observation.h"

namespace trimtab::core {

// Fills in what only a job's own pods have: their place in the gang, and how their trainer fares.
void readTrainerState(const Json& pod, PodView& view);

}  // namespace trimtab::core
