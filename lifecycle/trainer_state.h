#pragma once

#include "lifecycle/job_step.h"

namespace trimtab::lifecycle {

// Fills in what only a job's own pods have: their place in the gang, and how their trainer fares.
void readTrainerState(const Json& pod, PodView& view);

}  // namespace trimtab::lifecycle
