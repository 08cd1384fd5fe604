#pragma once

#include "api/job_spec.h"

namespace trimtab::controllers {

// The job's pod template with the overrides for this accelerator merged in, as "kubectl patch" would.
Json templateFor(const api::JobSpec& spec, const std::string& accelerator);

}  // namespace trimtab::controllers
