// trimtab doctor --run: asks for consent to a smoke test on one pool, runs it, and words the result.
#pragma once

#include "cli/session.h"
#include "cli/smoke_plan.h"

namespace trimtab::cli {

struct SmokeOutput {
  std::string text;
  int exitCode = 0;
};

// It takes over SIGINT, SIGTERM and SIGHUP for the rest of the process. REQUIRES: `options.pool` is set.
Result<SmokeOutput> doctorRun(Session& session, const SmokeOptions& options, std::optional<Duration> timeout,
                              bool asJson);

}  // namespace trimtab::cli
