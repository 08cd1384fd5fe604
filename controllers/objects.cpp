#include "controllers/objects.h"

#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "controllers/names.h"
#include "controllers/trainer_state.h"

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
          .requests = api::requestsOf(jsonAt(object, {"spec"})),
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
  if (!pod.jobUid.empty()) readTrainerState(object, pod.view);
  return pod;
}

Node parseNode(const Json& object) {
  const Json& annotations = jsonAt(object, {"metadata", "annotations"});
  const auto taints = itemsAt(object, {"spec", "taints"});
  const bool unschedulable = flagAt(object, {"spec", "unschedulable"});
  Labels labels = labelsAt(object, {"metadata", "labels"});
  labels[api::kNodeNameKey] = textAt(object, {"metadata", "name"});
  Node node{.chips = chipsIn(jsonAt(object, {"status", "allocatable"})),
            .up = textAt(findItem(itemsAt(object, {"status", "conditions"}), "type", "Ready"), {"status"}) ==
                  "True"};
  node.view = {
      .name = textAt(object, {"metadata", "name"}),
      .zone = valueOf(labels, api::kZoneLabel),
      .ready = node.up && std::ranges::none_of(taints, barsNewPods),
      .cordoned = unschedulable && !annotations.contains(kRetiringAnnotation),
      .retiring = unschedulable && annotations.contains(kRetiringAnnotation),
      .held = !findItem(taints, "key", kHoldTaint).is_null(),
      .keep = textAt(annotations, {"cluster-autoscaler.kubernetes.io/scale-down-disabled"}) == "true",
      .allocatable = api::amountsIn(jsonAt(object, {"status", "allocatable"})),
      .labels = std::make_shared<const Labels>(std::move(labels))};
  return node;
}

}  // namespace trimtab::controllers
