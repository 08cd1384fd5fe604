// What a plan may rest on that its reader should check. Each returns a sentence without its full stop, or an
// empty string.
#pragma once

#include "api/job_spec.h"
#include "api/job_status.h"
#include "core/planner/pool.h"

namespace trimtab::planner {

std::string portingWarning(const api::JobSpec& spec, const api::Placement& placement);
std::string priceWarning(const Pool& pool);
std::string modelWarning(const api::JobSpec& spec);
std::string networkWarning(const api::JobSpec& spec, const api::Placement& placement);
// About the checkpoint's region, which may be mistyped.
std::string regionWarning(const api::JobSpec& spec);
// About a pool whose distance from the checkpoint is unknown.
std::string distanceWarning(const api::JobSpec& spec, const Pool& pool);

}  // namespace trimtab::planner
