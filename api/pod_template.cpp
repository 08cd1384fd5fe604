#include "api/pod_template.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace trimtab::api {
namespace {

// The lists of a pod template that Kubernetes merges item by item, and by which field. Others are replaced.
const Labels kMergeKeys{
    {"containers", "name"},      {"initContainers", "name"},    {"env", "name"},
    {"volumes", "name"},         {"imagePullSecrets", "name"},  {"resourceClaims", "name"},
    {"schedulingGates", "name"}, {"volumeMounts", "mountPath"}, {"volumeDevices", "devicePath"},
    {"ports", "containerPort"},  {"hostAliases", "ip"},         {"topologySpreadConstraints", "topologyKey"}};

void merge(Json& base, const Json& change, const std::string& field);

void mergeList(Json& base, const Json& change, const std::string& field) {
  const std::string& key = kMergeKeys.at(field);
  for (const Json& item : change) {
    const auto same = std::find_if(base.begin(), base.end(), [&](const Json& each) {
      return jsonAt(each, {key.c_str()}) == jsonAt(item, {key.c_str()});
    });
    if (textAt(item, {"$patch"}) == "delete") {
      if (same != base.end()) base.erase(same);
    } else if (same == base.end()) {
      base.push_back(item);
    } else if (field == "volumes" || field == "env") {
      *same = item;  // A variable or a volume has exactly one source, and a merge could give it two.
    } else {
      merge(*same, item, "");
    }
  }
}

void merge(Json& base, const Json& change, const std::string& field) {
  if (base.is_array() && change.is_array() && kMergeKeys.contains(field)) {
    mergeList(base, change, field);
  } else if (base.is_object() && change.is_object()) {
    for (const auto& [key, value] : change.items()) {
      if (value.is_null()) {
        base.erase(key);
      } else {
        merge(base[key], value, key);
      }
    }
  } else {
    base = change;
  }
}

}  // namespace

void mergePatch(Json& pod, const Json& change) { merge(pod, change, ""); }

Json templateFor(const JobSpec& spec, const std::string& accelerator) {
  Json merged = parseJson(spec.podTemplate).value_or(Json::object());
  for (const Override& change : spec.overrides) {
    const bool applies = std::ranges::any_of(change.accelerators, [&](const std::string& name) {
      return name == accelerator || name == nameOf(familyOf(accelerator));
    });
    if (applies) mergePatch(merged, parseJson(change.podTemplate).value_or(Json::object()));
  }
  return merged;
}

}  // namespace trimtab::api
