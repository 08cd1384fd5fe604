#include "controllers/objects.h"

#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "controllers/names.h"

namespace trimtab::controllers {
namespace {

int chipsIn(const Json& resources) {
  double chips = 0;
  for (const char* resource : {kGpuResource, kTpuResource})
    chips += parseQuantity(textAt(resources, {resource})).value_or(0);
  return static_cast<int>(std::clamp(chips, 0.0, 1e6));
}

int chipsOf(const Json& pod) {
  int chips = 0;
  for (const Json& container : itemsAt(pod, {"spec", "containers"}))
    chips += chipsIn(jsonAt(container, {"resources", "limits"}));
  for (const Json& container : itemsAt(pod, {"spec", "initContainers"})) {
    chips = std::max(chips, chipsIn(jsonAt(container, {"resources", "limits"})));
  }
  return chips;
}

bool allContainersExited(const Json& status) {
  const auto exited = [](const Json& container) {
    return jsonAt(container, {"state"}).contains("terminated");
  };
  const auto containers = itemsAt(status, {"containerStatuses"});
  return !containers.empty() && std::ranges::all_of(containers, exited) &&
         std::ranges::all_of(itemsAt(status, {"initContainerStatuses"}), exited);
}

std::string disruptionOf(const Json& status) {
  const Json& condition = findItem(itemsAt(status, {"conditions"}), "type", "DisruptionTarget");
  if (textAt(condition, {"status"}) == "True")
    return textAt(condition, {"reason"}).empty() ? "disrupted" : textAt(condition, {"reason"});
  const std::string reason = textAt(status, {"reason"});
  return reason == "Terminated" || reason == "NodeShutdown" || reason == "Shutdown" ? reason : "";
}

std::string troubleOf(const Json& status) {
  const Json& scheduled = findItem(itemsAt(status, {"conditions"}), "type", "PodScheduled");
  if (textAt(scheduled, {"reason"}) == "Unschedulable") return textAt(scheduled, {"message"});
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : itemsAt(status, {list})) {
      const std::string reason = textAt(container, {"state", "waiting", "reason"});
      if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") continue;
      return reason + ": " + textAt(container, {"state", "waiting", "message"});
    }
  }
  return "";
}

// As PyTorch, XLA and TensorFlow put it. The host's own memory is another matter, which more chips would not
// mend.
bool saysOutOfMemory(const std::string& lastWords) {
  const auto says = [&](const char* words) { return lastWords.find(words) != std::string::npos; };
  return says("CUDA out of memory") || says("CUDA_ERROR_OUT_OF_MEMORY") || says("OOM when allocating") ||
         (says("RESOURCE_EXHAUSTED") && (says("ut of memory") || says("allocat")));
}

void readTrainerState(const Json& object, lifecycle::PodView& view) {
  const Json& status = jsonAt(object, {"status"});
  const std::string trainer = textAt(object, {"metadata", "annotations", kTrainerAnnotation});
  const Json& state = jsonAt(findItem(itemsAt(status, {"containerStatuses"}), "name", trainer), {"state"});
  const Json& terminated = jsonAt(state, {"terminated"});
  if (!terminated.is_null()) {
    view.exitCode = static_cast<int>(integerAt(terminated, {"exitCode"}));
    view.exitTime = timeAt(terminated, {"finishedAt"});
    if (view.exitCode != 0)
      view.lastWords = shorten(split(trim(textAt(terminated, {"message"})), '\n').back(), 200);
    view.outOfMemory = view.exitCode != 0 && saysOutOfMemory(textAt(terminated, {"message"}));
  }
  view.started = state.contains("running") || !jsonAt(terminated, {"startedAt"}).is_null();
  view.attempt =
      static_cast<int>(parseQuantity(textAt(object, {"metadata", "labels", kAttemptLabel})).value_or(0));
  view.gated = !findItem(itemsAt(object, {"spec", "schedulingGates"}), "name", kGangGate).is_null();
  view.remembered =
      std::ranges::count(itemsAt(object, {"metadata", "finalizers"}), Json(kOutcomeFinalizer)) > 0;
  view.failed = textAt(status, {"phase"}) == "Failed";
  view.disruption = disruptionOf(status);
  view.trouble = troubleOf(status);
  if (const std::string reason = textAt(status, {"reason"});
      view.failed && !view.started && !reason.empty()) {
    view.rejection = reason + ": " + textAt(status, {"message"});
    view.exitCode.reset();
  }
}

// Kubernetes' own taints for a node in trouble, and those that announce its removal.
bool barsNewPods(const Json& taint) {
  const std::string key = textAt(taint, {"key"});
  return (key.starts_with("node.kubernetes.io/") && key != "node.kubernetes.io/unschedulable") ||
         key == "ToBeDeletedByClusterAutoscaler" || key == "cloud.google.com/impending-node-termination";
}

}  // namespace

Pod parsePod(const Json& object) {
  const Json& metadata = jsonAt(object, {"metadata"});
  Pod pod{.space = textAt(metadata, {"namespace"}),
          .uid = textAt(metadata, {"uid"}),
          .view = {.name = textAt(metadata, {"name"}), .node = textAt(object, {"spec", "nodeName"})},
          .jobUid = textAt(metadata, {"labels", kJobUidLabel}),
          .jobLabel = textAt(metadata, {"labels", kJobLabel}),
          .placeholderFor = textAt(metadata, {"labels", kPlaceholderLabel}),
          .chips = chipsOf(object),
          .daemon = !findItem(itemsAt(metadata, {"ownerReferences"}), "kind", "DaemonSet").is_null() ||
                    jsonAt(metadata, {"annotations"}).contains("kubernetes.io/config.mirror")};
  // deletionTimestamp is when the grace period ends.
  if (const auto deadline = timeAt(metadata, {"deletionTimestamp"})) {
    pod.view.deleteTime =
        *deadline - std::chrono::seconds(integerAt(metadata, {"deletionGracePeriodSeconds"}));
  }
  // A pod that is being deleted can no longer be bound.
  const std::string phase = textAt(object, {"status", "phase"});
  pod.view.ended =
      phase == "Succeeded" || phase == "Failed" || (pod.view.deleteTime && pod.view.node.empty());
  if (!pod.jobUid.empty()) {
    pod.view.exited = allContainersExited(jsonAt(object, {"status"}));
    readTrainerState(object, pod.view);
  }
  return pod;
}

Node parseNode(const Json& object) {
  const Json& annotations = jsonAt(object, {"metadata", "annotations"});
  const auto taints = itemsAt(object, {"spec", "taints"});
  const bool unschedulable = flagAt(object, {"spec", "unschedulable"});
  Node node{.labels = labelsAt(object, {"metadata", "labels"}),
            .chips = chipsIn(jsonAt(object, {"status", "allocatable"})),
            .up = textAt(findItem(itemsAt(object, {"status", "conditions"}), "type", "Ready"), {"status"}) ==
                  "True"};
  node.view = {
      .name = textAt(object, {"metadata", "name"}),
      .zone = valueOf(node.labels, "topology.kubernetes.io/zone"),
      .ready = node.up && std::ranges::none_of(taints, barsNewPods),
      .cordoned = unschedulable && !annotations.contains(kRetiringAnnotation),
      .retiring = unschedulable && annotations.contains(kRetiringAnnotation),
      .held = !findItem(taints, "key", kHoldTaint).is_null(),
      .keep = textAt(annotations, {"cluster-autoscaler.kubernetes.io/scale-down-disabled"}) == "true"};
  return node;
}

PriorityClass parsePriorityClass(const Json& object) {
  return {textAt(object, {"metadata", "name"}), static_cast<int>(integerAt(object, {"value"})),
          flagAt(object, {"globalDefault"})};
}

Namespace parseNamespace(const Json& object) {
  return {textAt(object, {"metadata", "name"}), labelsAt(object, {"metadata", "labels"})};
}

}  // namespace trimtab::controllers
