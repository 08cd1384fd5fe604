#include "sandbox/pod_status.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::sandbox {
namespace {

std::string inWholeSeconds(Time time) { return formatTime(std::chrono::floor<std::chrono::seconds>(time)); }

bool isOver(const PodRecord& pod) { return pod.stage >= PodStage::Exited; }

bool isReady(const ContainerRecord& container) {
  return container.role == Role::Init ? container.exitCode == 0 : container.running;
}

template <class Predicate>
std::vector<std::string> namesOf(const PodRecord& pod, Predicate holds) {
  std::vector<std::string> names;
  for (const ContainerRecord& each : pod.containers) {
    if (holds(each)) names.push_back(textAt(each.spec, {"name"}));
  }
  return names;
}

std::vector<std::string> uninitialized(const PodRecord& pod) {
  return namesOf(pod, [](const ContainerRecord& each) {
    return each.role == Role::Init ? each.exitCode != 0 : each.role == Role::Sidecar && !each.startTime;
  });
}

template <class Predicate>
bool allMain(const PodRecord& pod, Predicate holds) {
  return std::ranges::all_of(
      pod.containers, [&](const ContainerRecord& each) { return each.role != Role::Main || holds(each); });
}

// A pod whose containers all exit 0 has succeeded even if it was told to stop, unless it was evicted.
bool hasSucceeded(const PodRecord& pod) {
  return isOver(pod) && pod.reason != kEvicted &&
         allMain(pod, [](const ContainerRecord& each) { return each.exitCode == 0; });
}

std::string phaseOf(const PodRecord& pod) {
  if (pod.stage == PodStage::CleanedUp || (isOver(pod) && !pod.reason.empty()))
    return hasSucceeded(pod) ? "Succeeded" : "Failed";
  return allMain(pod, [](const ContainerRecord& each) { return each.startTime.has_value(); }) ? "Running"
                                                                                              : "Pending";
}

Json notLocated(const char* when) {
  return {{"terminated",
           {{"exitCode", 137},
            {"reason", "ContainerStatusUnknown"},
            {"message", fmt::format("The container could not be located when the pod was {}", when)}}}};
}

Json stateOf(const PodRecord& pod, const ContainerRecord& container) {
  if (container.running) return {{"running", {{"startedAt", inWholeSeconds(*container.startTime)}}}};
  if (container.exitCode) {
    const char* usual = container.exitCode == 0 ? "Completed" : "Error";
    return {{"terminated",
             {{"exitCode", *container.exitCode},
              {"reason", container.reason.empty() ? usual : container.reason},
              {"message", container.message},
              {"startedAt", inWholeSeconds(*container.startTime)},
              {"finishedAt", inWholeSeconds(container.exitTime)}}}};
  }
  if (pod.stage == PodStage::CleanedUp && uninitialized(pod).empty()) return notLocated("terminated");
  const char* usual = pod.containers.front().role == Role::Main ? "ContainerCreating" : "PodInitializing";
  return {
      {"waiting",
       {{"reason", container.reason.empty() ? usual : container.reason}, {"message", container.message}}}};
}

Json statusOf(const PodRecord& pod, const ContainerRecord& container) {
  Json status = {
      {"name", container.spec["name"]},    {"image", container.spec["image"]}, {"imageID", ""},
      {"state", stateOf(pod, container)},  {"ready", isReady(container)},      {"started", container.running},
      {"restartCount", container.restarts}};
  // An evicted pod's containers are removed before they are read, so their times and exit codes are lost.
  if (isOver(pod) && pod.reason == kEvicted && container.startTime && !isReady(container)) {
    status["state"] = stateOf(pod, {.spec = container.spec});
    status["lastState"] = notLocated("deleted.  The container used to be Running");
    status["restartCount"] = container.restarts + 1;
  }
  return status;
}

// The reason and the message are always given, so that a patch replaces the earlier ones.
Json condition(const char* type, bool holds, const std::string& reason = "",
               const std::string& message = "") {
  return {{"type", type}, {"status", holds ? "True" : "False"}, {"reason", reason}, {"message", message}};
}

Json readiness(const PodRecord& pod, const char* type) {
  const bool ran =
      std::ranges::any_of(pod.containers, [](const auto& each) { return each.startTime.has_value(); });
  if (isOver(pod) && (ran || !pod.reason.empty()))
    return condition(type, false, hasSucceeded(pod) ? "PodCompleted" : "PodFailed");
  const auto unready =
      namesOf(pod, [](const ContainerRecord& each) { return each.role != Role::Init && !each.running; });
  if (unready.empty()) return condition(type, true);
  return condition(type, false, "ContainersNotReady",
                   fmt::format("containers with unready status: [{}]", join(unready, " ")));
}

Json conditionsOf(const PodRecord& pod) {
  const auto pending = uninitialized(pod);
  const bool networked = pod.stage == PodStage::Live || (pod.stage == PodStage::Exited && pod.reason.empty());
  Json conditions = Json::array(
      {condition("PodReadyToStartContainers", networked && !pod.ip.empty()),
       pending.empty()
           ? condition("Initialized", true, hasSucceeded(pod) ? "PodCompleted" : "")
           : condition("Initialized", false, "ContainersNotInitialized",
                       fmt::format("containers with incomplete status: [{}]", join(pending, " "))),
       readiness(pod, "Ready"), readiness(pod, "ContainersReady")});
  // Nothing tells of the disruption while a container still runs.
  if (pod.disrupted && isOver(pod))
    conditions.push_back(condition("DisruptionTarget", true, "TerminationByKubelet", pod.message));
  return conditions;
}

}  // namespace

Json statusOf(const PodRecord& pod) {
  Json status = {{"phase", pod.stage == PodStage::Rejected ? "Failed" : phaseOf(pod)},
                 {"startTime", inWholeSeconds(pod.startTime)}};
  if (status["phase"] == "Failed" && !pod.reason.empty())
    status.update({{"reason", pod.reason}, {"message", pod.message}});
  if (pod.stage == PodStage::Rejected) return status;

  status.update({{"hostIP", "127.0.0.1"}, {"conditions", conditionsOf(pod)}});
  if (!pod.ip.empty()) status.update({{"podIP", pod.ip}, {"podIPs", Json::array({{{"ip", pod.ip}}})}});
  for (const ContainerRecord& container : pod.containers) {
    status[container.role == Role::Main ? "containerStatuses" : "initContainerStatuses"].push_back(
        statusOf(pod, container));
  }
  return status;
}

}  // namespace trimtab::sandbox
