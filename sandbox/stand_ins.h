#pragma once

#include "sandbox/layout.h"

namespace trimtab::sandbox {

// Runs the kubelets, exporters, cloud and volume provisioner on one thread, until SIGTERM.
Result<> runStandIns(const Layout& layout);

// Passes a command such as "preempt" or "stockout" to running stand-ins, and returns what they print.
Result<std::string> sendOrder(const Layout& layout, const std::string& order, const std::string& subject,
                              bool on);

}  // namespace trimtab::sandbox
