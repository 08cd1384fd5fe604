// Checks Kueue's queues and flavors against the pools.
#pragma once

#include "cli/doctor.h"

namespace trimtab::cli {

// Adds nothing if Kueue is not installed.
void examineKueue(std::vector<Check>& checks, kube::Client& client);

}  // namespace trimtab::cli
