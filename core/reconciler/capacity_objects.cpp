#include "core/reconciler/capacity_objects.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/zones.h"
#include "core/planner/catalog.h"
#include "core/reconciler/objects.h"

namespace trimtab::core {
namespace {

std::vector<std::string> textsOf(std::span<const Json> items) {
  std::vector<std::string> texts;
  for (const Json& each : items) texts.push_back(textAt(each, {}));
  return texts;
}

void addTaints(api::NodePoolFacts& facts, std::span<const Json> taints) {
  for (const Json& each : taints) {
    if (textAt(each, {"effect"}) != "PreferNoSchedule")
      facts.taints.push_back({textAt(each, {"key"}), textAt(each, {"value"}), textAt(each, {"effect"})});
  }
}

bool asksForChips(const Json& rule) {
  const planner::Machine* machine = planner::findMachine(textAt(rule, {"machineType"}));
  return rule.contains("gpu") || rule.contains("tpu") ||
         (machine != nullptr && machine->accelerator != api::kCpu);
}

// Each of these would let GKE give a job nodes at another price, or take them away from under it.
std::string whyUnsupported(const Json& spec, const Json& rule) {
  if (const auto rules = itemsAt(spec, {"priorities"}).size(); rules != 1)
    return fmt::format(
        "it has {} rules in spec.priorities, so its price is unknown; make one class and one pool "
        "for each rule, and Trimtab falls back between them",
        rules);
  if (textAt(spec, {"whenUnsatisfiable"}) == "ScaleUpAnyway")
    return "it may fall back to any machine; set its spec.whenUnsatisfiable to DoNotScaleUp";
  if (flagAt(spec, {"activeMigration", "optimizeRulePriority"}))
    return "GKE would evict trainers to migrate them; turn its spec.activeMigration.optimizeRulePriority off";
  if (!jsonAt(rule, {"flexStart", "nodeRecycling"}).is_null())
    return "GKE would replace single nodes of a gang; remove flexStart.nodeRecycling from its rule";
  if (!jsonAt(rule, {"gpu", "gpuSharing"}).is_null())
    return "its GPUs are shared or partitioned; remove gpu.gpuSharing from its rule";
  if (!rule.contains("machineType") && !rule.contains("gpu") && !rule.contains("tpu"))
    return "its rule does not say which machine comes; give the rule a machineType, a gpu or a tpu";
  return "";
}

// Returns the values that a NodePool's requirements allow for a label, or none if they allow any.
std::vector<std::string> allowedValues(const Json& spec, const char* label) {
  const Json& requirement = findItem(itemsAt(spec, {"requirements"}), "key", label);
  return textAt(requirement, {"operator"}) == "In" ? textsOf(itemsAt(requirement, {"values"}))
                                                   : std::vector<std::string>{};
}

}  // namespace

ComputeClass parseComputeClass(const Json& object) {
  const Json& spec = jsonAt(object, {"spec"});
  const auto rules = itemsAt(spec, {"priorities"});
  const Json rule = rules.empty() ? Json::object() : rules.front();
  const Json& chips = jsonAt(rule, {rule.contains("tpu") ? "tpu" : "gpu"});
  const std::string affinity = textAt(rule, {"reservations", "affinity"});
  api::NodePoolFacts facts{
      .name = keyOf(object),
      .machineType = textAt(rule, {"machineType"}),
      .accelerator = textAt(chips, {"type"}),
      .chipsPerNode = static_cast<int>(std::clamp<std::int64_t>(integerAt(chips, {"count"}), 0, 1024)),
      .topology = textAt(rule, {"tpu", "topology"}),
      .zones = textsOf(itemsAt(rule, {"location", "zones"})),
      .reserved = affinity == "Specific" || affinity == "AnyThenFail",
      .unsupported = whyUnsupported(spec, rule),
      .kind = api::NodePoolFacts::Kind::ComputeClass,
      .hasAccelerators = std::ranges::any_of(rules, asksForChips)};
  if (flagAt(rule, {"spot"})) facts.provisioning = api::Provisioning::Spot;
  if (flagAt(rule, {"flexStart", "enabled"})) facts.provisioning = api::Provisioning::FlexStart;
  if (const auto seconds = integerAt(rule, {"maxRunDurationSeconds"}); seconds > 0)
    facts.maxRunDuration = fromSeconds(static_cast<double>(seconds));
  if (facts.zones.empty()) facts.zones = textsOf(itemsAt(spec, {"priorityDefaults", "location", "zones"}));
  if (!facts.zones.empty()) facts.region = api::regionOfZones(facts.zones);
  addTaints(facts, itemsAt(spec, {"nodePoolConfig", "taints"}));
  addTaints(facts, itemsAt(rule, {"taints"}));
  return {keyOf(object), std::move(facts)};
}

KarpenterNodePool parseKarpenterNodePool(const Json& object) {
  const Json& spec = jsonAt(object, {"spec", "template", "spec"});
  const auto machineTypes = allowedValues(spec, api::kMachineTypeLabel);
  const auto capacities = allowedValues(spec, api::kKarpenterCapacityLabel);
  api::NodePoolFacts facts{.name = keyOf(object),
                           .machineType = machineTypes.size() == 1 ? machineTypes.front() : "",
                           .zones = allowedValues(spec, api::kZoneLabel),
                           .reserved = capacities == std::vector<std::string>{"reserved"},
                           .kind = api::NodePoolFacts::Kind::Karpenter,
                           .severalCapacities = capacities.size() != 1,
                           // Other clouds' machines are not in the catalog, so the admin's pattern decides.
                           .hasAccelerators = true};
  if (std::ranges::count(capacities, "spot") > 0) facts.provisioning = api::Provisioning::Spot;
  addTaints(facts, itemsAt(spec, {"taints"}));
  return {keyOf(object), std::move(facts)};
}

ProvisioningRequest parseProvisioningRequest(const Json& object) {
  const Json& metadata = jsonAt(object, {"metadata"});
  const auto holding = [&](const char* type) -> const Json* {
    const Json& condition = findItem(itemsAt(object, {"status", "conditions"}), "type", type);
    return textAt(condition, {"status"}) == "True" ? &condition : nullptr;
  };
  RequestView view{
      .ns = textAt(metadata, {"namespace"}),
      .name = textAt(metadata, {"name"}),
      .uid = textAt(metadata, {"uid"}),
      .resizeRequest = textAt(object, {"status", "provisioningClassDetails", "ResizeRequestName"}),
      .lapsed = holding("BookingExpired") != nullptr || holding("CapacityRevoked") != nullptr};
  if (const Json* failed = holding("Failed")) {
    const std::string reason = textAt(*failed, {"reason"});
    view.failure = fmt::format("GKE failed a ProvisioningRequest with {}{}: {}", reason,
                               reason == "NoQueuedNodepoolAvailable"
                                   ? ", so check that the node pool has --enable-queued-provisioning"
                                   : "",
                               textAt(*failed, {"message"}));
  }
  return {keyOf(object), textAt(metadata, {"labels", api::kPlaceholderLabel}),
          textAt(metadata, {"labels", api::kJobUidLabel}), std::move(view),
          textAt(findItem(itemsAt(metadata, {"ownerReferences"}), "kind", "Workload"), {"name"})};
}

}  // namespace trimtab::core
