#pragma once

#include "operator/settings.h"

namespace trimtab {

// Runs until SIGTERM or SIGINT. Fails if it cannot start, or loses its lease.
Result<> runOperator(const Settings& settings);

}  // namespace trimtab
