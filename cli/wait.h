// trimtab wait: follows a job to its end, for pipelines.
#pragma once

#include "cli/session.h"

namespace trimtab::cli {

enum class Ending { Succeeded = 0, Failed = 1, TimedOut = 2 };

// Prints each change of state. A job that is deleted has failed.
Result<Ending> waitFor(Session& session, const std::string& name, Time deadline, bool asJson);

}  // namespace trimtab::cli
