#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

// Returns when the operator is ready and has seen every pool. Leaves nothing running if it fails.
Result<> bringUp(Layout& layout, const std::string& chart, const std::string& poolsFile, bool audit);

// Stops every process, pods included. Logs and volumes stay until the next bringUp.
void bringDown(const Layout& layout);

}  // namespace trimtab::sandbox
