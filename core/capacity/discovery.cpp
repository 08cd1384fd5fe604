#include "core/capacity/discovery.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "core/planner/catalog.h"

namespace trimtab::core {
namespace {

// The spec as discovery last wrote it. A field that differs from this is the admin's.
constexpr const char* kDiscovered = "trimtab.dev/discovered";
constexpr std::array kOwnFields{"machineType", "accelerator", "chipsPerNode", "topology",
                                "capacity",    "region",      "zones",        "scaling",
                                "maxNodes",    "tolerations", "nodeSelector"};

bool hasAccelerators(const api::NodePoolFacts& facts) {
  const planner::Machine* machine = planner::findMachine(facts.machineType);
  return !facts.accelerator.empty() ||
         (machine != nullptr && api::familyOf(machine->accelerator) == api::Family::Tpu);
}

Json specOf(const api::NodePoolFacts& facts) {
  api::Capacity capacity = facts.reserved ? api::Capacity::Reserved : api::Capacity::OnDemand;
  if (facts.provisioning != api::Provisioning::Standard) capacity = api::Capacity::Spot;
  // Discovery never chooses Operator, because only the admin may give Trimtab the right to delete nodes.
  const api::Scaling scaling =
      facts.autoscaled.value_or(true) ? api::Scaling::Autoscaler : api::Scaling::Fixed;
  Json spec = {{"machineType", facts.machineType},
               {"capacity", api::nameOf(capacity)},
               {"scaling", api::nameOf(scaling)}};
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
    if (taint.key != api::resourceOf(api::Family::Gpu) && taint.key != api::resourceOf(api::Family::Tpu) &&
        taint.key != api::kSpotLabel)
      tolerations.push_back({taint.key, "Equal", taint.value, taint.effect});
  }
  if (!tolerations.empty()) spec["tolerations"] = api::toJson(tolerations);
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
         spec.namespaceSelector == usual.namespaceSelector && spec.idleTimeout == usual.idleTimeout &&
         spec.provisionTimeout == usual.provisionTimeout && jsonAt(pool, {"metadata", "labels"}).size() <= 1;
}

}  // namespace

std::vector<PoolChange> discover(const Survey& survey, const std::vector<std::string>& patterns,
                                 std::span<const Json> existing) {
  using Kind = PoolChange::Kind;
  std::vector<PoolChange> changes;
  for (const api::NodePoolFacts& facts : survey.nodePools) {
    const auto allows = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), facts.name.c_str(), 0) == 0;
    };
    if (std::ranges::none_of(patterns, allows) || !hasAccelerators(facts) || !facts.unsupported.empty())
      continue;
    const Json spec = specOf(facts);
    const auto pool = std::ranges::find_if(existing, [&](const Json& each) {
      return nameOf(each) == facts.name ||
             textAt(each, {"spec", "nodeSelector", api::kNodePoolLabel}) == facts.name;
    });
    if (pool == existing.end()) {
      changes.push_back({Kind::Create,
                         facts.name,
                         {{"apiVersion", api::kApiVersion},
                          {"kind", api::AcceleratorPool::kKind},
                          {"metadata",
                           {{"name", facts.name},
                            {"labels", {{kDiscovered, "true"}}},
                            {"annotations", {{kDiscovered, dumpJson(spec)}}}}},
                          {"spec", spec}}});
    } else if (Json patch = patchFor(*pool, spec); !patch.is_null()) {
      changes.push_back({Kind::Patch, nameOf(*pool), std::move(patch)});
    }
  }
  for (const Json& pool : existing) {
    if (survey.complete &&
        std::ranges::count(survey.nodePools, nameOf(pool), &api::NodePoolFacts::name) == 0 &&
        integerAt(pool, {"status", "nodes"}) == 0 && isUnedited(pool))
      changes.push_back({Kind::Delete, nameOf(pool), pool});
  }
  return changes;
}

}  // namespace trimtab::core
