#pragma once

#include "sandbox/layout.h"
#include "sandbox/order.h"

namespace trimtab::sandbox {

// Runs the kubelets, exporters, cloud and volume provisioner on one thread, until SIGTERM.
Result<> runStandIns(const Layout& layout);

// Returns what they print.
Result<std::string> sendOrder(const Layout& layout, const Order& order);

}  // namespace trimtab::sandbox
