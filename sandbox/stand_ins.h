#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

// Runs the kubelets, exporters, cloud and volume provisioner on one thread, until SIGTERM.
Result<> runStandIns(const Layout& layout);

// Asks running stand-ins to "preempt" a node, or to switch a "stockout" of a pool or an "outage" of the
// cloud's API.
Result<> sendOrder(const Layout& layout, const std::string& order, const std::string& subject, bool on);

}  // namespace trimtab::sandbox
