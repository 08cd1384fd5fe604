#pragma once

#include "api/job_spec.h"

namespace trimtab::api {

// The job's pod template with the overrides for this accelerator merged in, as "kubectl patch" would.
Json templateFor(const JobSpec& spec, const std::string& accelerator);

}  // namespace trimtab::api
