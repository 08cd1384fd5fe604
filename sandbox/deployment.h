// The operator as the chart deploys it.
#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

inline constexpr const char* kOperatorNamespace = "trimtab-system";

// The chart's values here. They differ from a real cluster's in URLs and timings, and in having no pods.
Json chartValues(const Layout& layout);

// Records the Deployment's arguments as the operator's command, with a token of its ServiceAccount. Does
// nothing if the Deployment has not changed since the last time.
Result<> followDeployment(const Layout& layout);

}  // namespace trimtab::sandbox
