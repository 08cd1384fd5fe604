#include "core/lifecycle/trainer_state.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/quantity.h"
#include "base/text.h"

namespace trimtab::core {
namespace {

// This much of a log holds the end of a traceback, and keeps the status small.
constexpr std::size_t kLastLines = 6;
constexpr std::size_t kMaxLineBytes = 200;

bool isAnyOf(const std::string& word, std::initializer_list<const char*> words) {
  return std::ranges::count(words, word) > 0;
}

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

std::string disruptionOf(const Json& status, const Json& terminated) {
  const Json& condition = findItem(itemsAt(status, {"conditions"}), "type", "DisruptionTarget");
  if (textAt(condition, {"status"}) == "True")
    return textAt(condition, {"reason"}).empty() ? "disrupted" : textAt(condition, {"reason"});
  std::string reason = textAt(status, {"reason"});
  if (isAnyOf(reason, {"Terminated", "NodeShutdown", "Shutdown", "Preempting"})) return reason;
  // The runtime has lost track of the container, as after its VM restarted.
  const bool forgotten =
      reason.empty() && isAnyOf(textAt(terminated, {"reason"}), {"ContainerStatusUnknown", "Unknown"});
  return forgotten ? "its node restarted" : "";
}

void readTrouble(const Json& status, PodView& view) {
  const Json& scheduled = findItem(itemsAt(status, {"conditions"}), "type", "PodScheduled");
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
  view.terminationMessage = lastLinesOf(log);
  // These are the phrases that PyTorch, XLA and TensorFlow use.
  view.outOfMemory =
      saysAnyOf(log, {"CUDA out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "OOM when allocating"}) ||
      (saysAnyOf(log, {"RESOURCE_EXHAUSTED"}) && saysAnyOf(log, {"ut of memory", "allocat"}));
  view.lostPeer = saysAnyOf(log, {"reset by peer", "closed by peer", "Broken pipe", "remote process exited",
                                  "another task died", "leader task was preempted"});
}

// A pod that failed for a reason of the kubelet's was either never admitted, or passed a limit of its own.
// Its trainer may still have saved and exited 0.
void readKubeletsVerdict(const Json& status, PodView& view) {
  const std::string reason = textAt(status, {"reason"});
  if (!view.failed || reason.empty()) return;
  const std::string verdict = reason + ": " + textAt(status, {"message"});
  if (view.started && isAnyOf(reason, {"Evicted", "DeadlineExceeded"})) {
    view.killedFor = verdict;
    view.exitReason = reason;
  } else if (!view.started || view.disruption.empty()) {
    view.rejection = verdict;
    view.exitCode.reset();
  }
}

}  // namespace

void readTrainerState(const Json& pod, PodView& view) {
  const Json& status = jsonAt(pod, {"status"});
  const Json& annotations = jsonAt(pod, {"metadata", "annotations"});
  const Json& state = jsonAt(findItem(itemsAt(status, {"containerStatuses"}), "name",
                                      textAt(annotations, {api::kTrainerAnnotation})),
                             {"state"});
  const Json& terminated = jsonAt(state, {"terminated"});
  view.attempt = numberAt(pod, {"metadata", "labels", api::kAttemptLabel});
  view.rank =
      numberAt(annotations, {api::kFirstRankAnnotation}) + numberAt(annotations, {api::kIndexAnnotation});
  view.gated = !findItem(itemsAt(pod, {"spec", "schedulingGates"}), "name", api::kGangGate).is_null();
  view.hasFinalizer =
      std::ranges::count(itemsAt(pod, {"metadata", "finalizers"}), Json(api::kOutcomeFinalizer)) > 0;
  view.started = state.contains("running") || !jsonAt(terminated, {"startedAt"}).is_null();
  view.exited = allContainersExited(status);
  view.failed = textAt(status, {"phase"}) == "Failed";
  view.disruption = disruptionOf(status, terminated);
  if (!terminated.is_null()) readExit(terminated, view);
  for (const Json& init : itemsAt(status, {"initContainerStatuses"})) {
    const Json& ending = jsonAt(init, {"state", "terminated"});
    if (view.failed && !view.started && integerAt(ending, {"exitCode"}) != 0) readExit(ending, view);
  }
  readTrouble(status, view);
  readKubeletsVerdict(status, view);
}

}  // namespace trimtab::core
