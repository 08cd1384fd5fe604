#include "sandbox/pod_run.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

constexpr Duration kShutdownGrace = 15s;  // what an ordinary pod gets of a spot VM's 30 s
constexpr Duration kRestartDelay = 1s;
constexpr int kStartErrorCode = 128;

// Images are ignored, but for those of a registry under the reserved domain .invalid.
bool canPull(const Json& container) {
  return !split(textAt(container, {"image"}), '/').front().ends_with(".invalid");
}

std::string inWholeSeconds(Time time) { return formatTime(std::chrono::floor<std::chrono::seconds>(time)); }

}  // namespace

PodRun::PodRun(kube::Client& client, const Layout& layout, Json pod, PodSite site)
    : client_(client), layout_(layout), pod_(std::move(pod)), site_(std::move(site)) {
  std::filesystem::create_directories(site_.folder);
  for (const Json& spec : itemsAt(pod_, {"spec", "initContainers"})) {
    containers_.push_back(
        {.spec = spec, .role = textAt(spec, {"restartPolicy"}) == "Always" ? Role::Sidecar : Role::Init});
  }
  for (const Json& spec : itemsAt(pod_, {"spec", "containers"})) containers_.push_back({.spec = spec});
}

PodRun::~PodRun() {
  for (const Container& container : containers_) {
    if (container.pid == 0) continue;
    kill(-container.pid, SIGKILL);
    waitpid(container.pid, nullptr, 0);
  }
}

std::string PodRun::fileOf(const Container& container, const char* extension) const {
  return fmt::format("{}/{}.{}", site_.folder, textAt(container.spec, {"name"}), extension);
}

bool PodRun::running() const {
  return std::ranges::any_of(containers_, [](const Container& each) { return each.pid != 0; });
}

bool PodRun::willRestart(const Container& container) const {
  const std::string policy = textAt(pod_, {"spec", "restartPolicy"});
  if (killAt_ || !container.exitCode) return false;
  if (container.role == Role::Sidecar || (container.role == Role::Main && policy == "Always")) return true;
  return policy != "Never" && container.exitCode != 0;
}

bool PodRun::initFailed() const {
  return std::ranges::any_of(containers_, [&](const Container& each) {
    return each.role == Role::Init && each.exitCode.value_or(0) != 0 && !willRestart(each);
  });
}

bool PodRun::workIsOver() const {
  return initFailed() || std::ranges::all_of(containers_, [&](const Container& each) {
           return each.role != Role::Main || (each.exitCode && !willRestart(each));
         });
}

bool PodRun::ended() const { return !running() && (killAt_ || workIsOver()); }

void PodRun::start(Container& container, Time now) {
  const auto command = canPull(container.spec)
                           ? commandFor(layout_, pod_, container.spec, site_, *volumes_)
                           : fail("Back-off pulling image " + dumpJson(container.spec["image"]));
  if (!command) {
    container.problem = command.error().message;
    return;
  }
  container.restarts += container.exitCode ? 1 : 0;
  const auto pid = startProcess(*command, fileOf(container, "log"));
  container.pid = pid.value_or(0);
  container.problem = pid ? "" : pid.error().message;
  container.exitCode = pid ? std::nullopt : std::optional(kStartErrorCode);
  container.startTime = container.exitTime = now;
}

void PodRun::startDue(Time now) {
  if (!volumes_ && now >= mountAt_) {
    const auto prepared = prepareVolumes(client_, layout_, pod_, site_);
    if (prepared) volumes_ = *prepared;
    if (!prepared && mountAt_ == Time{})
      log::warning("{}: cannot mount yet: {}", site_.folder, prepared.error().message);
    mountAt_ = now + kRestartDelay;
  }
  if (!volumes_) return;
  for (Container& container : containers_) {
    if (!container.startTime || (willRestart(container) && now >= container.exitTime + kRestartDelay))
      start(container, now);
    if (container.role == Role::Init && container.exitCode != 0) return;
  }
}

void PodRun::reap(Time now) {
  for (Container& container : containers_) {
    int status = 0;
    if (container.pid == 0 || waitpid(container.pid, &status, WNOHANG) != container.pid) continue;
    kill(-container.pid, SIGKILL);  // a container ends with its first process
    container.pid = 0;
    container.exitCode = exitCodeOf(status);
    container.exitTime = now;
  }
}

void PodRun::tick(Time now) {
  reap(now);
  if (!killAt_ && workIsOver())
    stop(std::chrono::seconds(integerAt(pod_, {"spec", "terminationGracePeriodSeconds"})), now);
  if (!killAt_) return startDue(now);
  for (const Container& container : containers_) {
    if (container.pid != 0 && now >= *killAt_) kill(-container.pid, SIGKILL);
  }
}

void PodRun::stop(Duration grace, Time now) {
  for (const Container& container : containers_) {
    if (container.pid != 0 && !killAt_) kill(container.pid, SIGTERM);
  }
  killAt_ = std::min(now + grace, killAt_.value_or(kNever));
}

void PodRun::stopForShutdown(Time now) {
  if (ended()) return;
  reason_ = "Terminated";
  message_ = "Pod was terminated in response to imminent node shutdown.";
  stop(std::min<Duration>(kShutdownGrace,
                          std::chrono::seconds(integerAt(pod_, {"spec", "terminationGracePeriodSeconds"}))),
       now);
}

void PodRun::reject(const std::string& reason, const std::string& message) {
  reason_ = reason;
  message_ = message;
  killAt_ = Time{};
}

void PodRun::loseVm(Time now) {
  for (Container& container : containers_) {
    if (container.pid == 0) continue;
    kill(-container.pid, SIGKILL);
    container.lost = true;
  }
  killAt_ = now;
}

std::string PodRun::terminationMessage(const Container& container) const {
  constexpr std::size_t kLogBytes = 2048;
  const std::string message = readFile(fileOf(container, "termination")).value_or(container.problem);
  if (!message.empty() || container.exitCode == 0 ||
      textAt(container.spec, {"terminationMessagePolicy"}) != "FallbackToLogsOnError") {
    return shorten(message, 4096);
  }
  const std::string log = readFile(fileOf(container, "log")).value_or("");
  return log.substr(log.size() - std::min(log.size(), kLogBytes));
}

Json PodRun::statusOf(const Container& container) const {
  Json state;
  if (container.pid != 0) {
    state["running"] = {{"startedAt", inWholeSeconds(*container.startTime)}};
  } else if (container.exitCode) {
    const char* reason = container.exitCode == 0 ? "Completed" : "Error";
    if (container.lost) reason = "ContainerStatusUnknown";
    state["terminated"] = {{"exitCode", *container.exitCode},
                           {"reason", container.problem.empty() ? reason : "StartError"},
                           {"message", terminationMessage(container)},
                           {"startedAt", inWholeSeconds(*container.startTime)},
                           {"finishedAt", inWholeSeconds(container.exitTime)}};
  } else {
    const char* reason = canPull(container.spec) ? "CreateContainerConfigError" : "ImagePullBackOff";
    state["waiting"] = {{"reason", container.problem.empty() ? "ContainerCreating" : reason},
                        {"message", container.problem}};
  }
  return {{"name", container.spec["name"]},
          {"image", container.spec["image"]},
          {"imageID", ""},
          {"state", state},
          {"ready", container.pid != 0},
          {"started", container.pid != 0},
          {"restartCount", container.restarts}};
}

// A pod whose containers all exit 0 has succeeded, even if it was told to stop.
std::string PodRun::phase() const {
  const auto allMain = [&](const auto& holds) {
    return std::ranges::all_of(containers_,
                               [&](const Container& each) { return each.role != Role::Main || holds(each); });
  };
  if (ended())
    return allMain([](const Container& each) { return each.exitCode == 0; }) ? "Succeeded" : "Failed";
  return allMain([](const Container& each) { return each.startTime.has_value(); }) ? "Running" : "Pending";
}

Json PodRun::status() const {
  const bool ready = phase() == "Running" && !killAt_;
  Json status = {{"phase", phase()},
                 {"hostIP", "127.0.0.1"},
                 {"podIP", site_.ip},
                 {"podIPs", Json::array({{{"ip", site_.ip}}})}};
  for (const char* type : {"Ready", "ContainersReady"})
    status["conditions"].push_back({{"type", type}, {"status", ready ? "True" : "False"}});
  for (const Container& container : containers_) {
    status[container.role == Role::Main ? "containerStatuses" : "initContainerStatuses"].push_back(
        statusOf(container));
  }
  if (!reason_.empty() && ended()) status.update({{"reason", reason_}, {"message", message_}});
  if (reason_ == "Terminated") {
    status["conditions"].push_back({{"type", "DisruptionTarget"},
                                    {"status", "True"},
                                    {"reason", "TerminationByKubelet"},
                                    {"message", message_}});
  }
  return status;
}

}  // namespace trimtab::sandbox
