// The sandbox's long-running processes. Each has NAME.pid, logs/NAME.log, and its command in run/NAME.json.
#pragma once

#include <array>
#include <vector>

#include "base/process.h"
#include "sandbox/layout.h"

namespace trimtab::sandbox {

// In the order in which they start.
inline constexpr std::array kComponents{
    "etcd", "apiserver", "controller-manager", "scheduler", "stand-ins", "prometheus", "operator"};

// Records every component's command, and writes the configuration that they read.
Result<> configureComponents(const Layout& layout, bool audit);

// Does nothing if it is running. Returns before it is ready.
Result<> startComponent(const Layout& layout, const std::string& name);
Result<> waitUntilReady(const Layout& layout, const std::string& name);
bool isRunning(const Layout& layout, const std::string& name);
// SIGTERM, then SIGKILL after `grace`.
void stopComponent(const Layout& layout, const std::string& name, Duration grace);

}  // namespace trimtab::sandbox
