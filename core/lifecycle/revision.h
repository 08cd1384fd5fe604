// Fingerprints of a spec. The status keeps them, because the API server does not keep the spec before an
// edit. They are stored, so their format must not change.
#pragma once

#include "api/training_job.h"

namespace trimtab::core {

api::Revision revisionOf(const api::JobSpec& spec);

// Two specs give a placement the same pods exactly if this is the same.
std::string podHashOf(const api::JobSpec& spec, const api::Placement& placement);

}  // namespace trimtab::core
