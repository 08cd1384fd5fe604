#pragma once

#include "api/training_job.h"

namespace trimtab::controllers {

// The trainer's TRIMTAB_* variables and its framework's, as a container's env list.
Json launchVariables(const api::TrainingJob& job, const api::Placement& placement, int attempt, int slice,
                     std::int64_t graceSeconds);

}  // namespace trimtab::controllers
