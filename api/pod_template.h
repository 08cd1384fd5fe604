#pragma once

#include "api/job_spec.h"

namespace trimtab::api {

// Merges a change into a pod template, as "kubectl patch" would.
void mergePatch(Json& pod, const Json& change);

// The job's pod template with the overrides for this accelerator merged in.
Json templateFor(const JobSpec& spec, const std::string& accelerator);

}  // namespace trimtab::api
