#include "core/reconciler/node_pools.h"

#include <algorithm>

namespace trimtab::core {

std::vector<api::NodePoolFacts> nodePoolsOf(const std::map<std::string, Node>& nodes) {
  std::map<std::string, api::NodePoolFacts> byName;
  for (const auto& [nodeName, node] : nodes) {
    const Labels& labels = *node.labels;
    const std::string name = valueOf(labels, api::kNodePoolLabel);
    if (name.empty() || node.chips == 0) continue;
    const bool seenBefore = byName.contains(name);
    api::NodePoolFacts facts{.name = name,
                             .machineType = valueOf(labels, api::kMachineTypeLabel),
                             .accelerator = valueOf(labels, api::kGpuLabel) + valueOf(labels, api::kTpuLabel),
                             .chipsPerNode = std::max(node.chips, byName[name].chipsPerNode),
                             .topology = valueOf(labels, api::kTopologyLabel),
                             .region = valueOf(labels, api::kRegionLabel),
                             .provisioning = api::provisioningOf(labels),
                             .taints = node.view.taints};
    facts.computeClass = valueOf(labels, api::kComputeClassLabel);
    facts.queued = labels.contains(api::kResizeRequestLabel) || valueOf(labels, api::kQueuedLabel) == "true";
    if (facts.queued) facts.provisioning = api::Provisioning::FlexStart;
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

std::vector<api::NodePoolFacts> withRegion(std::vector<api::NodePoolFacts> sources,
                                           const std::map<std::string, Node>& nodes) {
  const std::string region = nodes.empty() ? "" : valueOf(*nodes.begin()->second.labels, api::kRegionLabel);
  for (api::NodePoolFacts& each : sources) {
    if (each.region.empty()) each.region = region;
  }
  return sources;
}

}  // namespace trimtab::core
