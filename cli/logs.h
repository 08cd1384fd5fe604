// trimtab logs: a trainer's output, from its pod or from what the operator kept of it.
#pragma once

#include "cli/session.h"

namespace trimtab::cli {

struct LogsOptions {
  std::optional<int> attempt;
  std::optional<int> rank;
  bool follow = false;
};

// The log goes to standard output, and what Trimtab has to say goes to standard error.
Result<> printLogs(Session& session, const std::string& name, const LogsOptions& options);

}  // namespace trimtab::cli
