#include "core/lifecycle/trainer_state.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/requests.h"
#include "base/quantity.h"
#include "base/text.h"
#include "core/progress/frames.h"

namespace trimtab::core {
namespace {

// This much of a log holds the end of a traceback, and keeps the status small.
constexpr std::size_t kLastLines = 6;
constexpr std::size_t kMaxLineBytes = 200;

bool saysAnyOf(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(phrases,
                             [&](const char* phrase) { return text.find(phrase) != std::string::npos; });
}

int numberAt(const Json& object, JsonPath path) {
  return static_cast<int>(std::clamp(parseQuantity(textAt(object, path)).value_or(0), 0.0, 1e9));
}

bool allContainersExited(const Json& status) {
  const auto exited = [](const Json& container) {
    return jsonAt(container, {"state"}).contains("terminated");
  };
  const auto containers = itemsAt(status, {"containerStatuses"});
  return !containers.empty() && std::ranges::all_of(containers, exited) &&
         std::ranges::all_of(itemsAt(status, {"initContainerStatuses"}), exited);
}

std::string disruptionOf(const Json& status, const Json& terminated, bool deleted) {
  const Json& condition = findItem(itemsAt(status, {"conditions"}), "type", "DisruptionTarget");
  if (textAt(condition, {"status"}) == "True")
    return textAt(condition, {"reason"}).empty() ? "disrupted" : textAt(condition, {"reason"});
  std::string reason = textAt(status, {"reason"});
  if (isAnyOf(reason, {"Terminated", "NodeShutdown", "Shutdown", "Preempting"})) return reason;
  // The runtime has lost track of the container, as after its VM restarted. The kubelet also says
  // ContainerStatusUnknown of a container that was deleted before it could start.
  const std::string ending = textAt(terminated, {"reason"});
  const bool forgotten = ending == "Unknown"
                             ? reason != "Evicted"
                             : ending == "ContainerStatusUnknown" && reason.empty() && !deleted;
  return forgotten ? "its node restarted" : "";
}

void readTrouble(const Json& status, PodView& view) {
  const Json& scheduled = findItem(itemsAt(status, {"conditions"}), "type", "PodScheduled");
  if (textAt(scheduled, {"status"}) == "True") view.bindTime = timeAt(scheduled, {"lastTransitionTime"});
  if (textAt(scheduled, {"reason"}) == "Unschedulable") view.trouble = textAt(scheduled, {"message"});
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : itemsAt(status, {list})) {
      const std::string reason = textAt(container, {"state", "waiting", "reason"});
      if (!view.trouble.empty() || isAnyOf(reason, {"", "ContainerCreating", "PodInitializing"})) continue;
      view.trouble = reason + ": " + textAt(container, {"state", "waiting", "message"});
      if (isAnyOf(reason, {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}))
        view.unpullable = textAt(container, {"image"});
    }
  }
}

// Leaves out the blank lines and the rows of dashes that launchers draw around an error.
std::string lastLinesOf(const std::string& log) {
  std::vector<std::string> lines;
  for (const std::string& line : split(log, '\n')) {
    if (line.find_first_not_of(" \t\r=-*_#^~") != std::string::npos)
      lines.push_back(shorten(trim(line), kMaxLineBytes));
  }
  lines.erase(lines.begin(), lines.end() - static_cast<long>(std::min(lines.size(), kLastLines)));
  return join(lines, "\n");
}

void readExit(const Json& terminated, PodView& view) {
  view.exitCode = static_cast<int>(integerAt(terminated, {"exitCode"}));
  view.exitTime = timeAt(terminated, {"finishedAt"});
  if (view.exitCode == 0) return;
  const std::string log = textAt(terminated, {"message"});
  view.exitReason = textAt(terminated, {"reason"});
  view.terminationMessage = lastLinesOf(progress::withoutTerminalCodes(log));
  // These are the phrases that PyTorch, XLA and TensorFlow use.
  view.outOfMemory =
      saysAnyOf(log, {"CUDA out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "OOM when allocating"}) ||
      (saysAnyOf(log, {"RESOURCE_EXHAUSTED"}) && saysAnyOf(log, {"ut of memory", "allocat"}));
  view.lostPeer = saysAnyOf(log, {"reset by peer", "closed by peer", "Broken pipe", "remote process exited",
                                  "another task died", "leader task was preempted"});
}

// The kubelet gives the one reason Evicted to a pod that it never admitted, to one that it stopped to relieve
// the node, and to one that passed a limit of its own. The trainer may still have saved and exited 0.
void readKubeletsVerdict(const Json& status, PodView& view) {
  const std::string reason = textAt(status, {"reason"});
  const std::string message = trim(textAt(status, {"message"}));
  if (!view.ended || reason.empty()) return;
  const std::string verdict = reason + ": " + message;
  const bool turnedAway = message.starts_with("Pod was rejected") ||
                          (reason == "Evicted" && !view.started && view.disruption.empty() &&
                           message.starts_with("The node had condition"));
  if (!turnedAway && reason == "Evicted" && (!view.disruption.empty() || message.starts_with("The node "))) {
    view.disruption = reason;
    view.pressure = verdict;
  } else if (!turnedAway && isAnyOf(reason, {"Evicted", "DeadlineExceeded"})) {
    view.killedFor = verdict;
    view.exitReason = reason;
    view.terminationMessage = lastLinesOf(message);
  } else if (view.failed && (!view.started || view.disruption.empty())) {
    view.rejection = verdict;
    view.exitCode.reset();
  }
}

// A sidecar is killed when the pod ends, so its exit code says nothing.
void readInitContainers(const Json& pod, PodView& view) {
  for (const Json& init : itemsAt(pod, {"status", "initContainerStatuses"})) {
    if (api::isSidecar(findItem(itemsAt(pod, {"spec", "initContainers"}), "name", textAt(init, {"name"}))))
      continue;
    const Json& ending = jsonAt(init, {"state", "terminated"});
    view.initializing = view.initializing || jsonAt(init, {"state"}).contains("running");
    view.initTime = std::max(
        {view.initTime, timeAt(init, {"state", "running", "startedAt"}), timeAt(ending, {"finishedAt"})});
    if (view.failed && !view.started && integerAt(ending, {"exitCode"}) != 0 &&
        textAt(ending, {"reason"}) != "ContainerStatusUnknown") {
      readExit(ending, view);
      view.container = textAt(init, {"name"});
    }
  }
}

// A deletion raises the pod's generation, and a kubelet reports no more on a pod that has ended. Kubelets
// before 1.34 do not say which generation they saw.
bool wasDeletedAfterEnd(const Json& pod, const PodView& view) {
  const auto observed = integerAt(pod, {"status", "observedGeneration"});
  return view.ended && view.exitTime && view.deleteTime > view.exitTime && observed > 0 &&
         observed < integerAt(pod, {"metadata", "generation"});
}

}  // namespace

void readTrainerState(const Json& pod, PodView& view) {
  const Json& status = jsonAt(pod, {"status"});
  const Json& annotations = jsonAt(pod, {"metadata", "annotations"});
  const Json& state = jsonAt(findItem(itemsAt(status, {"containerStatuses"}), "name",
                                      textAt(annotations, {api::kTrainerAnnotation})),
                             {"state"});
  const Json& terminated = jsonAt(state, {"terminated"});
  view.container = textAt(annotations, {api::kTrainerAnnotation});
  view.attempt = numberAt(pod, {"metadata", "labels", api::kAttemptLabel});
  view.rank =
      numberAt(annotations, {api::kFirstRankAnnotation}) + numberAt(annotations, {api::kIndexAnnotation});
  view.gated = !findItem(itemsAt(pod, {"spec", "schedulingGates"}), "name", api::kGangGate).is_null();
  view.hasFinalizer =
      std::ranges::count(itemsAt(pod, {"metadata", "finalizers"}), Json(api::kOutcomeFinalizer)) > 0;
  view.started = state.contains("running") || !jsonAt(terminated, {"startedAt"}).is_null();
  view.exited = allContainersExited(status);
  view.failed = textAt(status, {"phase"}) == "Failed";
  view.disruption = disruptionOf(status, terminated, view.deleteTime.has_value());
  if (!terminated.is_null()) readExit(terminated, view);
  readInitContainers(pod, view);
  view.deletedAfterEnd = wasDeletedAfterEnd(pod, view);
  readTrouble(status, view);
  readKubeletsVerdict(status, view);
}

}  // namespace trimtab::core
