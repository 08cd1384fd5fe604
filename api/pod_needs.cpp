#include "api/pod_needs.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::api {
namespace {

void addRequirements(LabelSelector& selector, std::span<const Json> expressions) {
  const auto names = spellings(SelectorOperator{});
  for (const Json& expression : expressions) {
    const auto* relation = std::ranges::find(names, textAt(expression, {"operator"}));
    if (relation == names.end()) continue;
    auto& added = selector.matchExpressions.emplace_back(
        textAt(expression, {"key"}), static_cast<SelectorOperator>(relation - names.begin()));
    for (const Json& value : itemsAt(expression, {"values"})) added.values.push_back(textAt(value, {}));
  }
}

// The result ends in a slash, so that one path is a prefix of another only if it is its parent.
std::string asFolder(const std::string& path) {
  std::vector<std::string> parts;
  for (const std::string& part : split(path, '/')) {
    if (part == ".." && !parts.empty()) parts.pop_back();
    if (!part.empty() && part != "." && part != "..") parts.push_back(part);
  }
  parts.emplace_back();
  return (path.starts_with('/') ? "/" : "") + join(parts, "/");
}

std::string storageOf(const Json& volume) {
  if (volume.contains("nfs"))
    return fmt::format("nfs:{}/{}", textAt(volume, {"nfs", "server"}), textAt(volume, {"nfs", "path"}));
  if (const std::string bucket = textAt(volume, {"csi", "volumeAttributes", "bucketName"}); !bucket.empty())
    return "gs://" + bucket;
  if (volume.contains("hostPath")) return "host:" + textAt(volume, {"hostPath", "path"});
  return "/claim/" + textAt(volume, {"persistentVolumeClaim", "claimName"});
}

void locateCheckpoint(PodNeeds& needs, const Json& podSpec, const Json& trainer, std::string path) {
  if (path.starts_with("file://")) path.erase(0, std::string_view("file://").size());
  if (path.find("://") != std::string::npos) {
    needs.checkpointPlace = asFolder(path);
    return;
  }
  path =
      asFolder(path.starts_with('/') ? path : fmt::format("/{}/{}", textAt(trainer, {"workingDir"}), path));
  needs.checkpointPlace = "/unmounted" + path;
  std::size_t deepest = 0;
  for (const Json& mount : itemsAt(trainer, {"volumeMounts"})) {
    const std::string folder = asFolder(textAt(mount, {"mountPath"}));
    if (!path.starts_with(folder) || folder.size() <= deepest) continue;
    deepest = folder.size();
    const std::string name = textAt(mount, {"name"});
    const Json& volume = findItem(itemsAt(podSpec, {"volumes"}), "name", name);
    // A volume with a name and nothing else is an emptyDir too.
    const bool ephemeral = volume.contains("emptyDir") || volume.contains("ephemeral") || volume.size() == 1;
    needs.ephemeralVolume = ephemeral ? name : "";
    needs.checkpointPlace = ephemeral
                                ? ""
                                : asFolder(fmt::format("{}/{}/{}", storageOf(volume),
                                                       textAt(mount, {"subPath"}), path.substr(deepest)));
  }
}

void addConfigMap(PodNeeds& needs, const Json& reference) {
  const std::string name = textAt(reference, {"name"});
  if (name.empty() || flagAt(reference, {"optional"})) return;
  auto& keys = needs.configMaps[name];
  if (reference.contains("key")) keys.insert(textAt(reference, {"key"}));
  for (const Json& item : itemsAt(reference, {"items"})) keys.insert(textAt(item, {"key"}));
}

// The kubelet mounts only the volumes that some container uses.
void addConfigMaps(PodNeeds& needs, const Json& podSpec, const Json& container) {
  for (const Json& each : itemsAt(container, {"envFrom"}))
    addConfigMap(needs, jsonAt(each, {"configMapRef"}));
  for (const Json& each : itemsAt(container, {"env"}))
    addConfigMap(needs, jsonAt(each, {"valueFrom", "configMapKeyRef"}));
  for (const Json& mount : itemsAt(container, {"volumeMounts"})) {
    const Json& volume = findItem(itemsAt(podSpec, {"volumes"}), "name", textAt(mount, {"name"}));
    addConfigMap(needs, jsonAt(volume, {"configMap"}));
    for (const Json& source : itemsAt(volume, {"projected", "sources"}))
      addConfigMap(needs, jsonAt(source, {"configMap"}));
  }
}

// Trimtab knows the labels of its own jobs' pods only, so the scheduler has the last word on all of these.
void addPodConstraints(PodNeeds& needs, const Json& podSpec) {
  const auto required = [&](const char* kind) {
    return itemsAt(podSpec, {"affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution"});
  };
  for (const Json& term : required("podAntiAffinity")) {
    if (jsonAt(term, {"labelSelector"}).is_null()) continue;
    LabelSelector& selector =
        needs.demand.repels.emplace_back(labelsAt(term, {"labelSelector", "matchLabels"}));
    addRequirements(selector, itemsAt(term, {"labelSelector", "matchExpressions"}));
  }
  const auto spreads = itemsAt(podSpec, {"topologySpreadConstraints"});
  needs.schedulerChooses = !required("podAffinity").empty() || !required("podAntiAffinity").empty() ||
                           !findItem(spreads, "whenUnsatisfiable", "DoNotSchedule").is_null() ||
                           !itemsAt(podSpec, {"resourceClaims"}).empty() ||
                           needs.demand.requests.needsDevices();
}

// GKE attaches the GPUs' own networks by an annotation or by resources. EFA and InfiniBand are resources too.
bool asksForGpuDirect(const Json& podTemplate, const Requests& requests) {
  const auto isNetworkDevice = [](const auto& each) {
    const std::string& name = each.first;
    return name.starts_with("networking.gke.io.networks/") || name.starts_with("rdma/") ||
           name == "vpc.amazonaws.com/efa";
  };
  return jsonAt(podTemplate, {"metadata", "annotations"}).contains(kGpuNetworksAnnotation) ||
         std::ranges::any_of(requests.others, isNetworkDevice);
}

}  // namespace

NodeRule ruleOf(std::string source, std::span<const Json> terms) {
  NodeRule rule{std::move(source)};
  for (const Json& term : terms) {
    LabelSelector& selector = rule.anyOf.emplace_back();
    for (const char* list : {"matchExpressions", "matchFields"})
      addRequirements(selector, itemsAt(term, {list}));
  }
  return rule;
}

PodNeeds needsOf(const Json& podTemplate, const std::string& trainer, const std::string& checkpointPath) {
  const Json& podSpec = jsonAt(podTemplate, {"spec"});
  PodNeeds needs{
      .demand = {.requests = requestsOf(podSpec), .labels = labelsAt(podTemplate, {"metadata", "labels"})},
      .gpus = chipsOf(podSpec, Family::Gpu, trainer),
      .tpus = chipsOf(podSpec, Family::Tpu, trainer),
      .gracePeriod = fromSeconds(static_cast<double>(integerAt(podSpec, {"terminationGracePeriodSeconds"})))};
  addPodConstraints(needs, podSpec);
  needs.gpuDirect = asksForGpuDirect(podTemplate, needs.demand.requests);
  for (const auto& [key, value] : labelsAt(podSpec, {"nodeSelector"})) {
    needs.demand.nodeRules.push_back(
        {fmt::format("the template's nodeSelector {}={}", key, value), {{.matchLabels = {{key, value}}}}});
  }
  const auto terms = itemsAt(
      podSpec,
      {"affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms"});
  if (!terms.empty()) needs.demand.nodeRules.push_back(ruleOf("the template's node affinity", terms));

  for (const Json& each : itemsAt(podSpec, {"tolerations"})) {
    needs.demand.tolerations.push_back({textAt(each, {"key"}), textAt(each, {"operator"}),
                                        textAt(each, {"value"}), textAt(each, {"effect"})});
  }
  for (const Json& volume : itemsAt(podSpec, {"volumes"})) {
    if (std::string claim = textAt(volume, {"persistentVolumeClaim", "claimName"}); !claim.empty())
      needs.claims.push_back(std::move(claim));
  }
  for (const char* list : {"initContainers", "containers"}) {
    for (const Json& container : itemsAt(podSpec, {list})) {
      needs.images.push_back(textAt(container, {"image"}));
      addConfigMaps(needs, podSpec, container);
    }
  }
  if (!checkpointPath.empty())
    locateCheckpoint(needs, podSpec, findItem(itemsAt(podSpec, {"containers"}), "name", trainer),
                     checkpointPath);
  return needs;
}

bool isDaemon(const Json& podMetadata) {
  return !findItem(itemsAt(podMetadata, {"ownerReferences"}), "kind", "DaemonSet").is_null() ||
         jsonAt(podMetadata, {"annotations"}).contains("kubernetes.io/config.mirror");
}

}  // namespace trimtab::api
