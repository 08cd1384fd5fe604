#include "core/capacity/discovery.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "core/planner/catalog.h"
#include "core/planner/machine_choice.h"

namespace trimtab::core {
namespace {

// The spec as discovery last wrote it. A field that differs from this is the admin's.
constexpr const char* kDiscovered = "trimtab.dev/discovered";
constexpr std::array kOwnFields{"machineType",  "accelerator",     "chipsPerNode",  "topology",
                                "capacity",     "region",          "zones",         "scaling",
                                "maxNodes",     "tolerations",     "nodeSelector",  "queuedProvisioning",
                                "computeClass", "maxNodesPerZone", "maxRunDuration"};

using Source = api::NodePoolFacts::Kind;

// A machine that the catalog lacks still gets a pool, whose condition then says so.
bool hasAccelerators(const api::NodePoolFacts& facts) {
  if (facts.hasAccelerators || !facts.accelerator.empty()) return true;
  const planner::Machine* machine = planner::findMachine(facts.machineType);
  if (machine == nullptr)
    return facts.machineType.starts_with("ct") || facts.machineType.starts_with("tpu") ||
           !facts.topology.empty();
  const api::Family family = api::familyOf(machine->accelerator);
  // GKE lists a node pool's GPUs, so one that lists none has none, as an N1 may.
  return family == api::Family::Tpu || (family == api::Family::Gpu && facts.kind != Source::NodePool);
}

bool matches(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(
      patterns, [&](const std::string& each) { return fnmatch(each.c_str(), name.c_str(), 0) == 0; });
}

bool isWanted(const api::NodePoolFacts& facts, const DiscoveryPatterns& patterns) {
  if (!hasAccelerators(facts)) return false;
  if (facts.kind == Source::ComputeClass) return matches(patterns.computeClasses, facts.name);
  if (facts.kind == Source::Karpenter) return matches(patterns.karpenterNodePools, facts.name);
  // The pool of its class has these nodes already.
  if (!facts.computeClass.empty() && matches(patterns.computeClasses, facts.computeClass)) return false;
  return matches(patterns.nodePools, facts.name) && facts.unsupported.empty();
}

// What the pool stands for, and the name of that.
std::pair<Source, std::string> sourceOf(const Json& pool) {
  const api::PoolSpec spec = api::parseAcceleratorPool(pool).spec;
  if (!spec.computeClass.empty()) return {Source::ComputeClass, spec.computeClass};
  if (!spec.karpenterPool().empty()) return {Source::Karpenter, spec.karpenterPool()};
  return {Source::NodePool, valueOf(spec.nodeSelector, api::kNodePoolLabel)};
}

// Pods tolerate these in any case. The taint of Arm nodes is left for a job whose image suits them.
bool isUsual(const api::Taint& taint) {
  constexpr std::array kKeys{api::resourceOf(api::Family::Gpu),
                             api::resourceOf(api::Family::Tpu),
                             api::kSpotLabel,
                             api::kFlexStartLabel,
                             api::kQueuedLabel,
                             api::kArchitectureLabel};
  return std::ranges::count(kKeys, taint.key) > 0;
}

Json specOf(const api::NodePoolFacts& facts) {
  api::Capacity capacity = api::capacityOf(facts.provisioning);
  if (facts.reserved && capacity == api::Capacity::OnDemand) capacity = api::Capacity::Reserved;
  // Discovery never chooses Operator, because only the admin may give Trimtab the right to delete nodes.
  const api::Scaling scaling = facts.autoscaled.value_or(true) || capacity == api::Capacity::FlexStart
                                   ? api::Scaling::Autoscaler
                                   : api::Scaling::Fixed;
  Json spec = {{"capacity", api::nameOf(capacity)}, {"scaling", api::nameOf(scaling)}};
  if (const std::string machineType = planner::machineTypeOf(facts); !machineType.empty())
    spec["machineType"] = machineType;
  if (facts.kind == Source::ComputeClass) spec["computeClass"] = facts.name;
  if (facts.kind == Source::Karpenter) {
    spec["nodeSelector"] = {{api::kKarpenterPoolLabel, facts.name}};
    spec.emplace("machineType", api::kUnknownMachineType);
  }
  if (facts.queued) spec["queuedProvisioning"] = true;
  if (facts.maxNodesPerZone) spec["maxNodesPerZone"] = *facts.maxNodesPerZone;
  if (facts.maxRunDuration)
    spec["maxRunDuration"] =
        std::to_string(std::chrono::ceil<std::chrono::seconds>(*facts.maxRunDuration).count()) + "s";
  if (!facts.accelerator.empty()) spec["accelerator"] = facts.accelerator;
  if (facts.chipsPerNode > 0) spec["chipsPerNode"] = facts.chipsPerNode;
  if (!facts.topology.empty()) spec["topology"] = facts.topology;
  if (!facts.region.empty()) spec["region"] = facts.region;
  if (!facts.zones.empty()) spec["zones"] = facts.zones;
  if (facts.maxNodes) spec["maxNodes"] = *facts.maxNodes;
  if (facts.provisioning == api::Provisioning::Preemptible)
    spec["nodeSelector"] = {{api::kNodePoolLabel, facts.name}, {api::kPreemptibleLabel, "true"}};

  std::vector<api::Toleration> tolerations;
  for (const api::Taint& taint : facts.taints) {
    if (!isUsual(taint)) tolerations.push_back({taint.key, "Equal", taint.value, taint.effect});
  }
  if (!tolerations.empty()) spec["tolerations"] = api::toJson(tolerations);
  return spec;
}

std::string poolNameOf(const api::NodePoolFacts& facts, const std::string& cluster) {
  return cluster == api::kLocalCluster ? facts.name : cluster + "-" + facts.name;
}

// A member's pool is not named as its node pool is, so it must select that.
Json inCluster(Json spec, const api::NodePoolFacts& facts, const std::string& cluster) {
  if (cluster == api::kLocalCluster) return spec;
  spec["cluster"] = cluster;
  if (facts.kind == Source::NodePool) spec["nodeSelector"][api::kNodePoolLabel] = facts.name;
  return spec;
}

std::string nameOf(const Json& pool) { return textAt(pool, {"metadata", "name"}); }

// Null for a pool that was written by hand.
Json lastDiscovered(const Json& pool) {
  const Json last = parseJson(textAt(pool, {"metadata", "annotations", kDiscovered})).value_or(Json());
  return last.is_object() ? last : Json();
}

// The record of an edited field is left as it was, so that the field stays the admin's.
Json patchFor(const Json& pool, const Json& found) {
  Json last = lastDiscovered(pool);
  if (last.is_null()) return nullptr;
  Json spec;
  for (const char* field : kOwnFields) {
    const Json& now = jsonAt(found, {field});
    if (jsonAt(pool, {"spec", field}) != jsonAt(last, {field}) || now == jsonAt(last, {field})) continue;
    spec[field] = last[field] = now;
  }
  if (spec.is_null()) return nullptr;
  return {{"metadata",
           {{"resourceVersion", textAt(pool, {"metadata", "resourceVersion"})},
            {"annotations", {{kDiscovered, dumpJson(last)}}}}},
          {"spec", spec}};
}

bool isUnedited(const Json& pool) {
  const Json last = lastDiscovered(pool);
  if (last.is_null()) return false;
  const api::PoolSpec spec = api::parseAcceleratorPool(pool).spec;
  const api::PoolSpec usual;
  return std::ranges::all_of(
             kOwnFields,
             [&](const char* field) { return jsonAt(pool, {"spec", field}) == jsonAt(last, {field}); }) &&
         !spec.nodeHourly && spec.discountPercent == 0 && !spec.paused && spec.minNodes == 0 &&
         jsonAt(pool, {"spec", "reservation"}).is_null() &&
         spec.namespaceSelector == usual.namespaceSelector && spec.idleTimeout == usual.idleTimeout &&
         spec.provisionTimeout == usual.provisionTimeout && jsonAt(pool, {"metadata", "labels"}).size() <= 1;
}

}  // namespace

std::vector<PoolChange> discover(const Survey& survey, const DiscoveryPatterns& patterns,
                                 std::span<const Json> stored) {
  using Kind = PoolChange::Kind;
  std::vector<Json> existing;
  std::ranges::copy_if(stored, std::back_inserter(existing), [&](const Json& pool) {
    return api::parseAcceleratorPool(pool).spec.cluster == survey.cluster;
  });
  std::vector<PoolChange> changes;
  std::vector<std::pair<Source, std::string>> sources;
  std::ranges::transform(existing, std::back_inserter(sources), sourceOf);
  for (const api::NodePoolFacts& facts : survey.nodePools) {
    if (!isWanted(facts, patterns)) continue;
    const std::string name = poolNameOf(facts, survey.cluster);
    const Json spec = inCluster(specOf(facts), facts, survey.cluster);
    auto pool =
        existing.begin() + (std::ranges::find(sources, std::pair(facts.kind, facts.name)) - sources.begin());
    if (pool == existing.end()) {
      pool = std::ranges::find(existing, name, nameOf);
      // A ComputeClass and a node pool may have the same name, as may pools of two clusters. The first keeps
      // it.
      if (pool != existing.end() ? sourceOf(*pool).first != facts.kind
                                 : std::ranges::count(stored, name, nameOf) > 0)
        continue;
    }
    if (pool == existing.end()) {
      changes.push_back({Kind::Create,
                         name,
                         {{"apiVersion", api::kApiVersion},
                          {"kind", api::AcceleratorPool::kKind},
                          {"metadata",
                           {{"name", name},
                            {"labels", {{kDiscovered, "true"}}},
                            {"annotations", {{kDiscovered, dumpJson(spec)}}}}},
                          {"spec", spec}}});
    } else if (Json patch = patchFor(*pool, spec); !patch.is_null()) {
      changes.push_back({Kind::Patch, nameOf(*pool), std::move(patch)});
    }
  }
  for (const Json& pool : existing) {
    const Source kind = sourceOf(pool).first;
    const bool gone = std::ranges::none_of(survey.nodePools, [&](const api::NodePoolFacts& each) {
      return each.kind == kind && poolNameOf(each, survey.cluster) == nameOf(pool);
    });
    if (gone && (survey.complete || kind != Source::NodePool) && integerAt(pool, {"status", "nodes"}) == 0 &&
        isUnedited(pool))
      changes.push_back({Kind::Delete, nameOf(pool), pool});
  }
  return changes;
}

}  // namespace trimtab::core
