#include "sandbox/components.h"

#include <csignal>
#include <thread>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/quantity.h"
#include "base/text.h"
#include "clients/http/http.h"
#include "sandbox/deployment.h"

namespace trimtab::sandbox {
namespace {

constexpr Duration kStartTimeout = 2min;

// A pid can be reused, so the process must also name this sandbox among its arguments. A zombie names none.
std::optional<pid_t> runningPid(const Layout& layout, const std::string& name) {
  const auto pid =
      static_cast<pid_t>(parseQuantity(trim(readFile(layout.path(name + ".pid")).value_or(""))).value_or(0));
  const std::string arguments = readFile(fmt::format("/proc/{}/cmdline", pid)).value_or("");
  return pid > 1 && arguments.find(layout.root()) != std::string::npos ? std::optional(pid) : std::nullopt;
}

bool pollUntil(Duration timeout, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!done()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(50ms);
  }
  return true;
}

std::string endOfLog(const Layout& layout, const std::string& name) {
  const std::string path = layout.path("logs/" + name + ".log");
  const std::string log = readFile(path).value_or("");
  return fmt::format("{} ends with:\n{}", path,
                     log.substr(log.size() - std::min<std::size_t>(log.size(), 1500)));
}

// A process that is killed loses its arguments at once, but keeps its ports until its last thread has ended.
bool isExiting(const std::string& pidText) {
  const std::string folder = fmt::format("/proc/{}/", std::strtol(pidText.c_str(), nullptr, 10));
  const auto status = readFile(folder + "status");
  return status && readFile(folder + "cmdline").value_or("").empty() &&
         (status->find("State:\tZ") == std::string::npos ||
          status->find("Threads:\t1\n") == std::string::npos);
}

}  // namespace

bool isRunning(const Layout& layout, const std::string& name) { return runningPid(layout, name).has_value(); }

Result<> startComponent(const Layout& layout, const std::string& name) {
  if (isRunning(layout, name)) return {};
  if (auto followed = name == "operator" ? followDeployment(layout) : Result<>(); !followed) return followed;
  const auto recorded = readFile(layout.path("run/" + name + ".json"));
  if (!recorded) return fail(recorded.error());
  const Json arguments = parseJson(*recorded).value_or(Json::array());
  const auto pid = startProcess({.arguments = arguments, .directory = layout.root()},
                                layout.path("logs/" + name + ".log"));
  if (!pid) return fail(pid.error());
  auto written = writeFile(layout.path(name + ".pid"), fmt::format("{}\n", *pid));
  // Its arguments show a moment after the exec, and not at all if a launcher script is still at work.
  pollUntil(2s, [&] { return isRunning(layout, name); });
  return written;
}

Result<> waitUntilReady(const Layout& layout, const std::string& name) {
  const std::map<std::string, std::pair<std::string, std::string>> probes{
      {"apiserver", {"apiserver", "/readyz"}},
      {"stand-ins", {"cloud", "/sandbox/ready"}},
      {"prometheus", {"prometheus", "/-/ready"}},
      {"operator", {"operator", "/readyz"}}};
  std::function<bool()> ready = [] { return true; };
  if (probes.contains(name)) {
    const auto http =
        http::connect(layout.url(probes.at(name).first), {readFile(layout.path("pki/ca.crt")).value_or("")});
    if (!http) return fail(http.error());
    ready = [client = *http, path = probes.at(name).second] {
      const auto response = client->send({.target = path}, {.silence = 5s});
      return response && response->ok();
    };
  }
  const bool settled = pollUntil(kStartTimeout, [&] { return !isRunning(layout, name) || ready(); });
  if (settled && isRunning(layout, name)) return {};
  return fail(
      fmt::format("{} {}. {}", name, settled ? "stopped" : "did not get ready", endOfLog(layout, name)));
}

void stopComponent(const Layout& layout, const std::string& name, Duration grace) {
  for (const auto& [signal, wait] : {std::pair{SIGTERM, grace}, {SIGKILL, Duration(10s)}}) {
    if (const auto pid = runningPid(layout, name)) kill(*pid, signal);
    pollUntil(wait, [&] { return !isRunning(layout, name); });
  }
  pollUntil(10s, [&] { return !isExiting(readFile(layout.path(name + ".pid")).value_or("")); });
  std::filesystem::remove(layout.path(name + ".pid"));
}

}  // namespace trimtab::sandbox
