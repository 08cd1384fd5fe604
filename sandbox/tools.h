// The programs that a sandbox runs, beside its own.
#pragma once

#include <vector>

#include "sandbox/layout.h"

namespace trimtab::sandbox {

// Links each into the sandbox's bin/.
Result<> linkTools(const Layout& layout);

// Runs kubectl or helm as this sandbox's admin, and returns what it prints.
Result<std::string> runTool(const Layout& layout, std::vector<std::string> arguments);

}  // namespace trimtab::sandbox
