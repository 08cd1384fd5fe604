// trimtab explain: where a job runs and why, what else it could do, what it waits for, and its receipt.
#pragma once

#include "cli/session.h"

namespace trimtab::cli {

Result<std::string> explain(Session& session, const std::string& name, bool asJson, Time now);

}  // namespace trimtab::cli
