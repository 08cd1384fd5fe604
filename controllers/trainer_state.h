#pragma once

#include "lifecycle/job_step.h"

namespace trimtab::controllers {

// Fills in what only a job's own pods have: their place in the gang, and how their trainer fares.
void readTrainerState(const Json& pod, lifecycle::PodView& view);

}  // namespace trimtab::controllers
