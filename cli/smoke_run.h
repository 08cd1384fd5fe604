// Takes the smoke test's job through scale-up, metrics, a stop, a resume and scale-down on a real cluster.
#pragma once

#include "cli/session.h"
#include "cli/smoke_evidence.h"
#include "cli/smoke_plan.h"

namespace trimtab::cli {

// Tells of its progress on standard error. It deletes the job on every path, and does so at once when
// `interrupted` returns true. It fails only if it could not create the job.
Result<SmokeEvidence> runSmokeTest(Session& session, const SmokePlan& plan, const std::string& image,
                                   const std::function<bool()>& interrupted);

}  // namespace trimtab::cli
