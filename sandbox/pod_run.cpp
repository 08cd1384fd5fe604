#include "sandbox/pod_run.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "base/files.h"
#include "base/quantity.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

constexpr Duration kShutdownGrace = 15s;  // what an ordinary pod gets of a spot VM's 30 s
constexpr Duration kEvictionGrace = 2s;
constexpr Duration kRetryDelay = 1s;
constexpr int kStartErrorCode = 128;
constexpr int kLostCode = 255;
constexpr const char* kLost = "Unknown";

// Images are ignored, but for those of a registry under the reserved domain .invalid.
bool canPull(const Json& container) {
  return !split(textAt(container, {"image"}), '/').front().ends_with(".invalid");
}

// The two reasons take turns for as long as the kubelet keeps trying.
void failToPull(ContainerRecord& container) {
  const std::string image = textAt(container.spec, {"image"});
  const std::string error = fmt::format("failed to pull and unpack image \"{}\": no such host", image);
  const bool backsOff = container.reason == "ErrImagePull";
  container.reason = backsOff ? "ImagePullBackOff" : "ErrImagePull";
  container.message =
      backsOff ? fmt::format("Back-off pulling image \"{}\": ErrImagePull: {}", image, error) : error;
}

// The kubelet's message for the first limit on storage that the pod has, or nothing if it has none.
std::string storageExceeded(const Json& pod) {
  for (const Json& volume : itemsAt(pod, {"spec", "volumes"})) {
    if (const std::string limit = textAt(volume, {"emptyDir", "sizeLimit"}); !limit.empty())
      return fmt::format("Usage of EmptyDir volume \"{}\" exceeds the limit \"{}\". ",
                         textAt(volume, {"name"}), limit);
  }
  for (const Json& container : itemsAt(pod, {"spec", "containers"})) {
    if (const std::string limit = textAt(container, {"resources", "limits", "ephemeral-storage"});
        !limit.empty())
      return fmt::format("Pod ephemeral local storage usage exceeds the total limit of containers {}. ",
                         limit);
  }
  return "";
}

}  // namespace

int chipsRequested(const Json& pod, const char* resource) {
  double chips = 0;
  for (const Json& container : itemsAt(pod, {"spec", "containers"})) {
    chips += parseQuantity(textAt(container, {"resources", "limits", resource})).value_or(0);
  }
  return static_cast<int>(std::min(chips, 1e6));
}

PodRun::PodRun(const Lookup& lookup, const Layout& layout, Json pod, PodSite site, Time now)
    : config_(lookup, textAt(pod, {"metadata", "namespace"})),
      layout_(layout),
      pod_(std::move(pod)),
      site_(std::move(site)),
      record_{.startTime = now} {
  std::filesystem::create_directories(site_.folder);
  for (const Json& spec : itemsAt(pod_, {"spec", "initContainers"})) {
    record_.containers.push_back(
        {.spec = spec, .role = textAt(spec, {"restartPolicy"}) == "Always" ? Role::Sidecar : Role::Init});
  }
  for (const Json& spec : itemsAt(pod_, {"spec", "containers"})) record_.containers.push_back({.spec = spec});
  processes_.resize(record_.containers.size());
}

PodRun::~PodRun() {
  for (const Process& process : processes_) {
    if (process.pid == 0) continue;
    kill(-process.pid, SIGKILL);
    waitpid(process.pid, nullptr, 0);
  }
}

std::string PodRun::fileOf(const ContainerRecord& container, const char* extension) const {
  return fmt::format("{}/{}.{}", site_.folder, textAt(container.spec, {"name"}), extension);
}

ContainerLog& PodRun::logOf(const ContainerRecord& container) {
  const std::string name = textAt(container.spec, {"name"});
  return logs_.try_emplace(name, site_.folder + "/" + name).first->second;
}

std::optional<std::string> PodRun::log(const std::string& container, const LogQuery& query) const {
  const auto found = logs_.find(container);
  return found == logs_.end() ? std::nullopt : std::optional(found->second.read(query));
}

Duration PodRun::gracePeriod() const {
  return std::chrono::seconds(integerAt(pod_, {"spec", "terminationGracePeriodSeconds"}));
}

bool PodRun::running() const { return std::ranges::any_of(record_.containers, &ContainerRecord::running); }

bool PodRun::willRestart(const ContainerRecord& container) const {
  const std::string policy = textAt(pod_, {"spec", "restartPolicy"});
  if (killAt_ || !container.exitCode) return false;
  if (container.role == Role::Sidecar || (container.role == Role::Main && policy == "Always")) return true;
  return policy != "Never" && container.exitCode != 0;
}

bool PodRun::workIsOver() const {
  const auto failedInit = [&](const ContainerRecord& each) {
    return each.role == Role::Init && each.exitCode.value_or(0) != 0 && !willRestart(each);
  };
  return std::ranges::any_of(record_.containers, failedInit) ||
         std::ranges::all_of(record_.containers, [&](const ContainerRecord& each) {
           return each.role != Role::Main || (each.exitCode && !willRestart(each));
         });
}

void PodRun::mount(Time now) {
  if (now < mountAt_) return;
  mountAt_ = now + kRetryDelay;
  const auto prepared = prepareVolumes(config_, layout_, pod_, site_);
  mountProblem_ = prepared ? "" : prepared.error().message;
  if (!prepared) return;
  volumes_ = *prepared;
  record_.ip = site_.ip;
  record_.stage = PodStage::Live;
}

void PodRun::start(ContainerRecord& container, Process& process, Time now) {
  process.retryAt = now + kRetryDelay;
  if (!canPull(container.spec)) return failToPull(container);
  const auto command = commandFor(config_, layout_, pod_, container.spec, site_, volumes_);
  if (!command) {
    container.reason = "CreateContainerConfigError";
    container.message = command.error().message;
    return;
  }
  container.restarts += container.exitCode ? 1 : 0;
  const auto pid = startProcess(*command, logOf(container).outputFile(), logOf(container).errorFile());
  process.pid = pid.value_or(0);
  container.running = pid.has_value();
  container.reason = pid ? "" : "StartError";
  container.message = pid ? "" : "failed to create containerd task: " + pid.error().message;
  container.exitCode = pid ? std::nullopt : std::optional(kStartErrorCode);
  container.startTime = container.exitTime = now;
}

// Each init container must end, and each sidecar must start, before the next container starts.
void PodRun::startDue(Time now) {
  for (std::size_t index = 0; index < processes_.size(); ++index) {
    ContainerRecord& container = record_.containers[index];
    if ((!container.startTime || willRestart(container)) && now >= processes_[index].retryAt)
      start(container, processes_[index], now);
    if (container.role == Role::Init && container.exitCode != 0) return;
    if (container.role == Role::Sidecar && !container.startTime) return;
  }
}

void PodRun::reap(Time now) {
  for (std::size_t index = 0; index < processes_.size(); ++index) {
    const pid_t pid = processes_[index].pid;
    int status = 0;
    if (pid == 0) continue;
    const bool exited = waitpid(pid, &status, WNOHANG) == pid;
    logOf(record_.containers[index]).collect(now, exited);
    if (!exited) continue;
    kill(-pid, SIGKILL);  // a container ends with its first process
    processes_[index] = {.retryAt = now + kRetryDelay};
    ContainerRecord& container = record_.containers[index];
    container.running = false;
    container.exitCode = container.reason == kLost ? kLostCode : exitCodeOf(status);
    container.exitTime = now;
    container.message = terminationMessage(container);
  }
}

// Sidecars are told to stop only after the other containers have ended.
void PodRun::signalDue(Time now) {
  const bool working = std::ranges::any_of(record_.containers, [](const ContainerRecord& each) {
    return each.running && each.role != Role::Sidecar;
  });
  for (std::size_t index = 0; index < processes_.size(); ++index) {
    Process& process = processes_[index];
    if (process.pid == 0) continue;
    const bool itsTurn = !working || record_.containers[index].role != Role::Sidecar;
    if (itsTurn && !std::exchange(process.toldToStop, true)) kill(process.pid, SIGTERM);
    if (now >= *killAt_) kill(-process.pid, SIGKILL);
  }
}

void PodRun::tick(Time now) {
  if (ended()) return;
  reap(now);
  if (now >= powerOffAt_) loseVm(now);
  if (!killAt_ && record_.stage == PodStage::Mounting) mount(now);
  if (!killAt_ && workIsOver()) stop(gracePeriod(), now);
  if (!killAt_ && record_.stage == PodStage::Live) startDue(now);
  if (killAt_) signalDue(now);
  if (killAt_ && !running()) record_.stage = PodStage::Exited;
}

bool PodRun::cleanUp() {
  if (record_.stage != PodStage::Exited) return false;
  record_.stage = PodStage::CleanedUp;
  return true;
}

void PodRun::stop(Duration grace, Time now) { killAt_ = std::min(now + grace, killAt_.value_or(kNever)); }

void PodRun::stopBecause(const std::string& reason, const std::string& message, bool disrupted,
                         Duration grace, Time now) {
  if (ended() || lost_ || !record_.reason.empty()) return;
  record_.reason = reason;
  record_.message = message;
  record_.disrupted = disrupted;
  stop(grace, now);
}

void PodRun::stopForShutdown(Time now) {
  powerOffAt_ = std::min(powerOffAt_, now + kShutdownGrace);
  stopBecause("Terminated", "Pod was terminated in response to imminent node shutdown.", true, gracePeriod(),
              now);
}

void PodRun::killAll(const std::string& reason, bool mainOnly) {
  for (std::size_t index = 0; index < processes_.size(); ++index) {
    ContainerRecord& container = record_.containers[index];
    if (!container.running || (mainOnly && container.role != Role::Main)) continue;
    kill(-processes_[index].pid, SIGKILL);
    container.reason = reason;
  }
}

// The next kubelet does not know why this one was stopping the pod.
void PodRun::loseVm(Time now) {
  if (ended()) return;
  stop(0s, now);
  if (!running()) return;
  lost_ = true;
  killAll(kLost, false);
  record_ = {record_.stage, std::move(record_.containers), record_.startTime};
}

void PodRun::readmitWithout(const char* resource) {
  const int chips = chipsRequested(pod_, resource);
  if (!lost_ || chips == 0 || record_.stage == PodStage::CleanedUp) return;
  record_.reason = std::string("OutOf") + resource;
  record_.message = fmt::format(
      "Pod was rejected: Node didn't have enough resource: {}, requested: {}, used: 0, capacity: 0", resource,
      chips);
}

void PodRun::evictForDiskPressure(Time now) {
  std::string message =
      "The node was low on resource: ephemeral-storage. Threshold quantity: 100Mi, available: 0Ki. ";
  for (const ContainerRecord& each : record_.containers) {
    if (!each.running) continue;
    message += fmt::format(
        "Container {} was using 24Ki, request is 0, has larger consumption of ephemeral-storage. ",
        textAt(each.spec, {"name"}));
  }
  stopBecause(kEvicted, message, true, kEvictionGrace, now);
}

Result<> PodRun::exceed(const std::string& resource, Time now) {
  if (!running()) return fail("the pod is not running");
  if (resource == "memory") {
    killAll("OOMKilled", true);
    return {};
  }
  const std::string message = storageExceeded(pod_);
  if (message.empty())
    return fail("the pod has no limit on ephemeral-storage, and no emptyDir with a sizeLimit");
  stopBecause(kEvicted, message, false, kEvictionGrace, now);
  return {};
}

void PodRun::reject(const std::string& reason, const std::string& message) {
  record_.stage = PodStage::Rejected;
  record_.reason = reason;
  record_.message = message;
}

std::string PodRun::terminationMessage(const ContainerRecord& container) const {
  constexpr std::size_t kLogBytes = 2048;
  constexpr std::size_t kLogLines = 80;
  const std::string message = readFile(fileOf(container, "termination")).value_or("");
  if (!message.empty() || container.exitCode == 0 ||
      textAt(container.spec, {"terminationMessagePolicy"}) != "FallbackToLogsOnError") {
    return shorten(message, 4096);
  }
  const std::string tail = log(textAt(container.spec, {"name"}), {.tailLines = kLogLines}).value_or("");
  return tail.substr(tail.size() - std::min(tail.size(), kLogBytes));
}

}  // namespace trimtab::sandbox
