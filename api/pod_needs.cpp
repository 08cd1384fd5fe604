#include "api/pod_needs.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"

namespace trimtab::api {
namespace {

// YAML turns "cpu: 8" into a number.
double amountAt(const Json& resources, const char* name) {
  const Json& amount = jsonAt(resources, {name});
  return amount.is_number() ? amount.get<double>() : parseQuantity(textAt(amount, {})).value_or(0);
}

// A limit stands in for a request that is absent.
Requests requestsIn(const Json& resources) {
  const auto asked = [&](const char* name) {
    return amountAt(
        jsonAt(resources, {jsonAt(resources, {"requests", name}).is_null() ? "limits" : "requests"}), name);
  };
  return {asked("cpu"), asked("memory")};
}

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

}  // namespace

Requests Requests::atLeast(const Requests& other) const {
  return {std::max(cpus, other.cpus), std::max(memoryBytes, other.memoryBytes)};
}

bool Requests::fitsIn(const Requests& room) const {
  constexpr double kRounding = 1e-6;
  return (cpus == 0 || cpus <= room.cpus + kRounding) &&
         (memoryBytes == 0 || memoryBytes <= room.memoryBytes);
}

std::string describe(const Requests& requests) {
  return fmt::format("{:.4g} CPUs and {:.4g} GiB", requests.cpus, requests.memoryBytes / kGibibyte);
}

Requests amountsIn(const Json& resources) {
  return {amountAt(resources, "cpu"), amountAt(resources, "memory")};
}

Requests requestsOf(const Json& podSpec) {
  Requests lasting;
  Requests peak;
  for (const Json& container : itemsAt(podSpec, {"initContainers"})) {
    const Requests sum = lasting + requestsIn(jsonAt(container, {"resources"}));
    peak = peak.atLeast(sum);
    if (textAt(container, {"restartPolicy"}) == "Always") lasting = sum;
  }
  for (const Json& container : itemsAt(podSpec, {"containers"}))
    lasting = lasting + requestsIn(jsonAt(container, {"resources"}));
  return lasting.atLeast(peak).atLeast(amountsIn(jsonAt(podSpec, {"resources", "requests"}))) +
         amountsIn(jsonAt(podSpec, {"overhead"}));
}

NodeRule ruleOf(std::string source, std::span<const Json> terms) {
  NodeRule rule{std::move(source)};
  for (const Json& term : terms) {
    LabelSelector& selector = rule.anyOf.emplace_back();
    for (const char* list : {"matchExpressions", "matchFields"})
      addRequirements(selector, itemsAt(term, {list}));
  }
  return rule;
}

PodNeeds needsOf(const Json& podSpec, const std::string& trainer, const std::string& checkpointPath) {
  PodNeeds needs{.demand = {requestsOf(podSpec)}};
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
    for (const Json& container : itemsAt(podSpec, {list}))
      needs.images.push_back(textAt(container, {"image"}));
  }
  if (!checkpointPath.empty())
    locateCheckpoint(needs, podSpec, findItem(itemsAt(podSpec, {"containers"}), "name", trainer),
                     checkpointPath);
  return needs;
}

int chipsIn(const Json& resources) {
  const double chips =
      amountAt(resources, resourceOf(Family::Gpu)) + amountAt(resources, resourceOf(Family::Tpu));
  return static_cast<int>(std::clamp(chips, 0.0, 1e6));
}

int chipsOf(const Json& podSpec) {
  int chips = 0;
  for (const Json& container : itemsAt(podSpec, {"containers"}))
    chips += chipsIn(jsonAt(container, {"resources", "limits"}));
  for (const Json& container : itemsAt(podSpec, {"initContainers"}))
    chips = std::max(chips, chipsIn(jsonAt(container, {"resources", "limits"})));
  return chips;
}

bool isDaemon(const Json& podMetadata) {
  return !findItem(itemsAt(podMetadata, {"ownerReferences"}), "kind", "DaemonSet").is_null() ||
         jsonAt(podMetadata, {"annotations"}).contains("kubernetes.io/config.mirror");
}

}  // namespace trimtab::api
