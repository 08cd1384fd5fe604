#include "controllers/objects.h"

#include <array>

#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "controllers/names.h"
#include "controllers/trainer_state.h"

namespace trimtab::controllers {
namespace {

constexpr const char* kTerminationTaint = "cloud.google.com/impending-node-termination";

// Those of a node that is starting, in trouble, or about to be removed.
bool isPassing(const api::Taint& taint) {
  constexpr std::array kPrefixes{"node.kubernetes.io/",
                                 "node.cloudprovider.kubernetes.io/",
                                 "node.cilium.io/",
                                 "readiness.k8s.io/",
                                 "karpenter.sh/",
                                 "startup-taint.cluster-autoscaler.",
                                 "ignore-taint.cluster-autoscaler.",
                                 "status-taint.cluster-autoscaler.",
                                 "ToBeDeletedByClusterAutoscaler",
                                 kTerminationTaint};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return taint.key.starts_with(prefix); });
}

// Trimtab's hold and a cordon are told by other means.
std::vector<api::Taint> taintsOf(const Json& node) {
  std::vector<api::Taint> taints;
  for (const Json& each : itemsAt(node, {"spec", "taints"})) {
    api::Taint taint{textAt(each, {"key"}), textAt(each, {"value"}), textAt(each, {"effect"})};
    if (taint.effect != "PreferNoSchedule" && taint.key != kHoldTaint &&
        taint.key != "node.kubernetes.io/unschedulable")
      taints.push_back(std::move(taint));
  }
  return taints;
}

std::optional<Time> maintenanceOf(const Json& node, const Labels& labels) {
  if (!findItem(itemsAt(node, {"spec", "taints"}), "key", kTerminationTaint).is_null() ||
      labels.contains("cloud.google.com/active-node-maintenance"))
    return Time{};
  auto soonest = timeAt(node, {"metadata", "annotations", "node.gke.io/machine-termination-datetime"});
  if (const auto seconds = parseQuantity(valueOf(labels, "cloud.google.com/scheduled-maintenance-time"));
      seconds && *seconds > 0)
    soonest = std::min(soonest.value_or(kNever), Time(fromSeconds(*seconds)));
  return soonest;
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
          .zone = textAt(object, {"spec", "nodeSelector", api::kZoneLabel}),
          .chips = api::chipsOf(jsonAt(object, {"spec"})),
          .requests = api::requestsOf(jsonAt(object, {"spec"})),
          .daemon = api::isDaemon(metadata)};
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
  Node node{.chips = api::chipsIn(jsonAt(object, {"status", "allocatable"})),
            .up = textAt(findItem(itemsAt(object, {"status", "conditions"}), "type", "Ready"), {"status"}) ==
                  "True"};
  auto lasting = taintsOf(object);
  const bool starting = std::erase_if(lasting, isPassing) > 0;
  const auto maintenance = maintenanceOf(object, labels);
  node.view = {
      .name = textAt(object, {"metadata", "name"}),
      .zone = valueOf(labels, api::kZoneLabel),
      .ready = node.up && !starting,
      .cordoned = unschedulable && !annotations.contains(kRetiringAnnotation),
      .retiring = unschedulable && annotations.contains(kRetiringAnnotation),
      .held = !findItem(taints, "key", kHoldTaint).is_null(),
      .keep = textAt(annotations, {"cluster-autoscaler.kubernetes.io/scale-down-disabled"}) == "true",
      .allocatable = api::amountsIn(jsonAt(object, {"status", "allocatable"})),
      .labels = std::make_shared<const Labels>(std::move(labels)),
      .taints = std::move(lasting),
      .maintenanceAt = maintenance};
  return node;
}

bool Node::sameAs(const Node& other) const {
  lifecycle::NodeView sharingLabels = view;
  sharingLabels.labels = other.view.labels;
  return chips == other.chips && up == other.up && sharingLabels == other.view &&
         *view.labels == *other.view.labels;
}

std::vector<api::NodePoolFacts> nodePoolsOf(const std::vector<const Node*>& nodes) {
  std::map<std::string, api::NodePoolFacts> byName;
  for (const Node* node : nodes) {
    const Labels& labels = *node->view.labels;
    const std::string name = valueOf(labels, api::kNodePoolLabel);
    if (name.empty() || node->chips == 0) continue;
    const bool seenBefore = byName.contains(name);
    api::NodePoolFacts facts{.name = name,
                             .machineType = valueOf(labels, api::kMachineTypeLabel),
                             .accelerator = valueOf(labels, api::kGpuLabel) + valueOf(labels, api::kTpuLabel),
                             .chipsPerNode = std::max(node->chips, byName[name].chipsPerNode),
                             .topology = valueOf(labels, api::kTopologyLabel),
                             .region = valueOf(labels, api::kRegionLabel),
                             .provisioning = api::provisioningOf(labels),
                             .taints = node->view.taints};
    // A taint that only some nodes have is about those nodes.
    std::erase_if(facts.taints, [&](const api::Taint& taint) {
      return seenBefore && std::ranges::count(byName[name].taints, taint) == 0;
    });
    if (labels.contains("cloud.google.com/gke-gpu-partition-size") ||
        labels.contains("cloud.google.com/gke-gpu-sharing-strategy"))
      facts.unsupported = "its GPUs are shared or partitioned";
    byName[name] = std::move(facts);
  }
  std::vector<api::NodePoolFacts> all;
  all.reserve(byName.size());
  for (auto& [name, facts] : byName) all.push_back(std::move(facts));
  return all;
}

}  // namespace trimtab::controllers
