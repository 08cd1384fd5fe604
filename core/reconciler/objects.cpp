#include "core/reconciler/objects.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/quantity.h"
#include "base/text.h"
#include "core/lifecycle/trainer_state.h"

namespace trimtab::core {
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
    if (taint.effect != "PreferNoSchedule" && taint.key != api::kHoldTaint &&
        taint.key != "node.kubernetes.io/unschedulable")
      taints.push_back(std::move(taint));
  }
  return taints;
}

std::optional<Time> expiryOf(const Json& node) {
  return timeAt(node, {"metadata", "annotations", "node.gke.io/machine-termination-datetime"});
}

std::optional<Time> maintenanceOf(const Json& node, const Labels& labels) {
  if (!findItem(itemsAt(node, {"spec", "taints"}), "key", kTerminationTaint).is_null() ||
      labels.contains("cloud.google.com/active-node-maintenance"))
    return Time{};
  auto soonest = expiryOf(node);
  if (const auto seconds = parseQuantity(valueOf(labels, "cloud.google.com/scheduled-maintenance-time"));
      seconds && *seconds > 0)
    soonest = std::min(soonest.value_or(kNever), Time(fromSeconds(*seconds)));
  return soonest;
}

}  // namespace

std::string keyOf(const Json& object) {
  const std::string ns = textAt(object, {"metadata", "namespace"});
  return ns + (ns.empty() ? "" : "/") + textAt(object, {"metadata", "name"});
}

Pod parsePod(const Json& object) {
  const Json& metadata = jsonAt(object, {"metadata"});
  Pod pod{.ns = textAt(metadata, {"namespace"}),
          .uid = textAt(metadata, {"uid"}),
          .view = {.name = textAt(metadata, {"name"}), .node = textAt(object, {"spec", "nodeName"})},
          .jobUid = textAt(metadata, {"labels", api::kJobUidLabel}),
          .jobLabel = textAt(metadata, {"labels", api::kJobLabel}),
          .placeholderFor = textAt(metadata, {"labels", api::kPlaceholderLabel}),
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
  const bool underPressure = std::ranges::any_of(lasting, [](const api::Taint& taint) {
    return taint.key.starts_with("node.kubernetes.io/") && taint.key.ends_with("-pressure");
  });
  const bool starting = std::erase_if(lasting, isPassing) > 0;
  const auto maintenance = maintenanceOf(object, labels);
  const bool shielded = annotations.contains(api::kHoldAnnotation);
  node.view = {.name = textAt(object, {"metadata", "name"}),
               .zone = valueOf(labels, api::kZoneLabel),
               .ready = node.up && !starting,
               .cordoned = unschedulable && !annotations.contains(api::kRetiringAnnotation),
               .retiring = unschedulable && annotations.contains(api::kRetiringAnnotation),
               .held = !findItem(taints, "key", api::kHoldTaint).is_null(),
               .shielded = shielded,
               .keep = !shielded && textAt(annotations, {api::kScaleDownDisabledAnnotation}) == "true",
               .allocatable = api::amountsIn(jsonAt(object, {"status", "allocatable"})),
               .labels = std::make_shared<const Labels>(std::move(labels)),
               .taints = std::move(lasting),
               .maintenanceAt = maintenance,
               .underPressure = underPressure,
               .expiresAt = expiryOf(object)};
  node.instanceId = textAt(annotations, {"container.googleapis.com/instance_id"});
  node.view.created = timeAt(object, {"metadata", "creationTimestamp"});
  if (node.view.created && node.view.expiresAt > node.view.created)
    node.view.lifetime = *node.view.expiresAt - *node.view.created;
  node.labels = node.view.labels;
  return node;
}

bool Node::sameAs(const Node& other) const {
  NodeView sharingLabels = view;
  sharingLabels.labels = other.view.labels;
  return chips == other.chips && up == other.up && sharingLabels == other.view && *labels == *other.labels;
}

bool PodInfo::sameAs(const PodInfo& other) const {
  if (own || other.own) return own && other.own && *own == *other.own;
  return std::tie(node, requests, chips, daemon, ended) ==
         std::tie(other.node, other.requests, other.chips, other.daemon, other.ended);
}

WatchedPod summarize(Pod pod) {
  WatchedPod watched{{pod.ns, pod.view.name},
                     {pod.view.node, pod.requests, pod.chips, pod.daemon, pod.view.ended, pod.isWorkload()}};
  if (!pod.jobUid.empty() || !pod.placeholderFor.empty())
    watched.info.own = std::make_shared<const Pod>(std::move(pod));
  return watched;
}

Namespace parseNamespace(const Json& object) {
  return {keyOf(object), labelsAt(object, {"metadata", "labels"})};
}

PriorityClass parsePriorityClass(const Json& object) {
  return {keyOf(object), static_cast<int>(integerAt(object, {"value"})), flagAt(object, {"globalDefault"}),
          textAt(object, {"preemptionPolicy"}) != "Never"};
}

VolumeClaim parseVolumeClaim(const Json& object) {
  const auto modes = itemsAt(object, {"spec", "accessModes"});
  return {keyOf(object),
          textAt(object, {"spec", "volumeName"}),
          std::ranges::none_of(modes, [](const Json& mode) { return textAt(mode, {}).ends_with("Many"); }),
          textAt(object, {"status", "phase"}) != "Bound",
          textAt(object, {"spec", "storageClassName"}),
          std::ranges::count(modes, Json("ReadWriteMany")) > 0 &&
              textAt(object, {"spec", "volumeMode"}) != "Block"};
}

StorageClass parseStorageClass(const Json& object) {
  const std::string provisioner = textAt(object, {"provisioner"});
  const bool makesDisks = provisioner == "pd.csi.storage.gke.io" || provisioner == "kubernetes.io/gce-pd";
  // The driver's default is pd-standard.
  const std::string type = textAt(object, {"parameters", "type"});
  return {keyOf(object), textAt(object, {"volumeBindingMode"}) == "WaitForFirstConsumer", makesDisks,
          makesDisks && (type.empty() || type.starts_with("pd-"))};
}

Volume parseVolume(const Json& object) {
  const auto terms = itemsAt(object, {"spec", "nodeAffinity", "required", "nodeSelectorTerms"});
  if (terms.empty()) return {keyOf(object)};
  const std::string claim = textAt(object, {"spec", "claimRef", "name"});
  return {keyOf(object), api::ruleOf("the node affinity of the volume behind claim " + claim, terms)};
}

// A quota with scopes is left to the API server, which refuses the pod if the scope covers it.
ResourceQuota parseResourceQuota(const Json& object) {
  ResourceQuota quota{keyOf(object)};
  if (!itemsAt(object, {"spec", "scopes"}).empty() || !jsonAt(object, {"spec", "scopeSelector"}).is_null())
    return quota;
  const Labels used = labelsAt(object, {"status", "used"});
  for (const auto& [resource, hard] : labelsAt(object, {"spec", "hard"})) {
    quota.limits.push_back({textAt(object, {"metadata", "name"}), resource, parseQuantity(hard).value_or(0),
                            parseQuantity(valueOf(used, resource)).value_or(0)});
  }
  return quota;
}

AutoscalerEvent parseAutoscalerEvent(const Json& object) {
  return {keyOf(object), textAt(object, {"involvedObject", "uid"}), textAt(object, {"reason"}),
          textAt(object, {"message"}),
          std::max(timeAt(object, {"lastTimestamp"}), timeAt(object, {"eventTime"})).value_or(Time{})};
}

MountFailure parseMountFailure(const Json& object) {
  constexpr std::size_t kMaxBytes = 400;
  return {keyOf(object), textAt(object, {"involvedObject", "uid"}),
          shorten(textAt(object, {"message"}), kMaxBytes)};
}

// A ProvisioningRequest has both labels, and belongs to its pool.
Dependent parseDependent(const Json& object, std::string apiVersion, std::string plural) {
  const Json& metadata = jsonAt(object, {"metadata"});
  const std::string pool = textAt(metadata, {"labels", api::kPlaceholderLabel});
  return {pool.empty() ? textAt(metadata, {"labels", api::kJobUidLabel}) : pool,
          std::move(apiVersion),
          std::move(plural),
          {textAt(metadata, {"namespace"}), textAt(metadata, {"name"})},
          textAt(metadata, {"uid"})};
}

}  // namespace trimtab::core
