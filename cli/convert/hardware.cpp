#include "cli/convert/hardware.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/accelerator_pool.h"
#include "api/names.h"
#include "api/requests.h"
#include "base/text.h"

namespace trimtab::cli {
namespace {

// With dynamic slicing, GKE reads the topology from this annotation and not from a node selector.
constexpr const char* kTopologyAnnotation = "cloud.google.com/gke-tpu-slice-topology";

// Returns the name of the container's accelerator resource, or null.
const char* chipResourceOf(const Json& container) {
  for (const char* resource : {api::kGpuResource, api::resourceOf(api::Family::Tpu)}) {
    for (const char* kind : {"limits", "requests"}) {
      const Json& amount = jsonAt(container, {"resources", kind, resource});
      if (!amount.is_null() && amount != Json(0) && amount != Json("0")) return resource;
    }
  }
  return nullptr;
}

std::string topologyOf(const Json& pod) {
  const std::string selected = textAt(pod, {"spec", "nodeSelector", api::kTopologyLabel});
  return selected.empty() ? textAt(pod, {"metadata", "annotations", kTopologyAnnotation}) : selected;
}

void checkChipCounts(const Gang& gang, Remarks& remarks) {
  const auto containers = itemsAt(gang.pod, {"spec", "containers"});
  for (const Json& container : containers) {
    const char* resource = chipResourceOf(container);
    if (resource == nullptr || api::chipsIn(jsonAt(container, {"resources", "limits"})) > 0) continue;
    remarks.refuse(fmt::format("{}.spec.containers[{}].resources.limits must give {} as a whole number",
                               gang.path, &container - containers.data(), resource));
  }
}

Json& chooseTrainer(Gang& gang) {
  Json& containers = gang.pod["spec"]["containers"];
  const auto merit = [&](const Json& each) {
    return std::pair(chipResourceOf(each) != nullptr, textAt(each, {"name"}) == gang.trainer);
  };
  Json& trainer =
      *std::max_element(containers.begin(), containers.end(),
                        [&](const Json& one, const Json& other) { return merit(one) < merit(other); });
  gang.trainer = textAt(trainer, {"name"});
  if (&trainer != &containers.front()) gang.spec["trainerContainer"] = gang.trainer;
  return trainer;
}

void eraseResource(Json& container, const char* resource) {
  Json& resources = container["resources"];
  for (const char* kind : {"limits", "requests"}) {
    if (resources[kind].is_object()) resources[kind].erase(resource);
    if (resources[kind].empty()) resources.erase(kind);
  }
  if (resources.empty()) container.erase("resources");
}

void takeCpus(Gang& gang, Remarks& remarks) {
  if (!itemsAt(gang.pod, {"spec", "resourceClaims"}).empty()) {
    return remarks.refuse(gang.path +
                          ".spec.resourceClaims may hold its chips, which Trimtab cannot count; put "
                          "nvidia.com/gpu or google.com/tpu in resources.limits");
  }
  if (gang.pods * gang.groups > 1) {
    return remarks.refuse(
        fmt::format("it runs {} pods together without chips, and a TrainingJob on CPUs has one pod; run one, "
                    "or put nvidia.com/gpu or google.com/tpu in resources.limits",
                    gang.pods * gang.groups));
  }
  gang.spec["cpu"] = Json::object();
  remarks.note(
      "no container has nvidia.com/gpu or google.com/tpu in resources.limits, so it runs on a CPU pool");
}

void takeSelector(Gang& gang, const char* family, Remarks& remarks) {
  Json& pod = gang.pod["spec"];
  const bool hasChips = !gang.spec.contains("cpu");
  for (const auto& [key, value] : labelsAt(pod, {"nodeSelector"})) {
    if (hasChips && isAnyOf(key, {api::kGpuLabel, api::kTpuLabel})) {
      gang.spec[family]["types"] = {value};
    } else if (isAnyOf(key, {api::kSpotLabel, api::kPreemptibleLabel})) {
      gang.spec["capacity"] = value == "true" ? "SpotOnly" : "OnDemand";
    } else if (isAnyOf(key, {api::kNodePoolLabel, "cloud.google.com/compute-class"})) {
      remarks.note(
          fmt::format("the node selector {}: {} is not carried over, because Trimtab chooses the pool; name "
                      "pools in spec.pools to limit its choice",
                      key, value));
    } else if (key != api::kTopologyLabel) {
      continue;
    }
    pod["nodeSelector"].erase(key);
  }
  if (jsonAt(pod, {"nodeSelector"}).empty()) pod.erase("nodeSelector");
}

}  // namespace

bool asksForChips(const Json& pod) {
  return std::ranges::any_of(itemsAt(pod, {"spec", "containers"}),
                             [](const Json& each) { return chipResourceOf(each) != nullptr; });
}

bool spansTpuHosts(const Json& pod) {
  return api::chipsInTopology(topologyOf(pod)).value_or(0) > api::chipsOf(jsonAt(pod, {"spec"}));
}

bool fillsTpuSlice(const Json& pod) {
  return !topologyOf(pod).empty() && asksForChips(pod) && !spansTpuHosts(pod);
}

void takeHardware(Gang& gang, Remarks& remarks) {
  if (itemsAt(gang.pod, {"spec", "containers"}).empty())
    return remarks.refuse(gang.path + ".spec.containers must list at least one container");
  checkChipCounts(gang, remarks);
  Json& trainer = chooseTrainer(gang);
  const char* resource = chipResourceOf(trainer);
  if (resource == nullptr) {
    takeCpus(gang, remarks);
    return takeSelector(gang, "cpu", remarks);
  }
  const bool tpu = std::string_view(resource) == api::resourceOf(api::Family::Tpu);
  if (fillsTpuSlice(gang.pod) && gang.pods * gang.groups > 1) {
    return remarks.refuse(
        fmt::format("each of its {} pods takes a whole single-host TPU slice, and a TrainingJob joins only "
                    "multi-host slices; run one pod, or use a larger topology",
                    gang.pods * gang.groups));
  }
  const std::int64_t each = api::chipsIn(jsonAt(trainer, {"resources", "limits"}));
  const std::int64_t chips = each * std::min(gang.pods * gang.groups, kMaxPods);
  eraseResource(trainer, resource);
  Json& request = gang.spec[tpu ? "tpu" : "gpu"] = {{"chips", chips}};
  if (!tpu && chips > 1) request["chipsPerNode"] = each;
  if (tpu && gang.groups > 1) request["slices"] = gang.groups;
  if (const std::string topology = topologyOf(gang.pod); tpu && !topology.empty()) {
    request["topology"] = topology;
    if (topology == "2x4")
      remarks.note(
          "a 2x4 slice has one host or two, as its pool decides; name pools in spec.pools to keep the number "
          "of pods");
    if (!jsonAt(gang.pod, {"metadata", "annotations", kTopologyAnnotation}).is_null())
      gang.pod["metadata"]["annotations"].erase(kTopologyAnnotation);
  }
  takeSelector(gang, tpu ? "tpu" : "gpu", remarks);
}

}  // namespace trimtab::cli
