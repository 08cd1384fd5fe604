#include "sandbox/node_pool.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "sandbox/layout.h"

namespace trimtab::sandbox {
namespace {

constexpr int kDefaultMaxNodes = 100;
constexpr const char* kNodePoolLabel = "cloud.google.com/gke-nodepool";
constexpr const char* kSpotLabel = "cloud.google.com/gke-spot";
constexpr const char* kFlexStartLabel = "cloud.google.com/gke-flex-start";
constexpr const char* kQueuedLabel = "cloud.google.com/gke-queued";
constexpr const char* kClassLabel = "cloud.google.com/compute-class";

const Labels kAcceleratorBySeries{{"n1-", "nvidia-tesla-t4"},
                                  {"g2-", "nvidia-l4"},
                                  {"g4-", "nvidia-rtx-pro-6000"},
                                  {"a2-highgpu", "nvidia-tesla-a100"},
                                  {"a2-megagpu", "nvidia-tesla-a100"},
                                  {"a2-ultragpu", "nvidia-a100-80gb"},
                                  {"a3-highgpu", "nvidia-h100-80gb"},
                                  {"a3-edgegpu", "nvidia-h100-80gb"},
                                  {"a3-megagpu", "nvidia-h100-mega-80gb"},
                                  {"a3-ultragpu", "nvidia-h200-141gb"},
                                  {"a4-", "nvidia-b200"},
                                  {"a4x-highgpu", "nvidia-gb200"},
                                  {"a4x-maxgpu", "nvidia-gb300"},
                                  {"ct3-", "tpu-v3-device"},
                                  {"ct3p-", "tpu-v3-slice"},
                                  {"ct4p-", "tpu-v4-podslice"},
                                  {"ct5l-", "tpu-v5-lite-device"},
                                  {"ct5lp-", "tpu-v5-lite-podslice"},
                                  {"ct5p-", "tpu-v5p-slice"},
                                  {"ct6e-", "tpu-v6e-slice"},
                                  {"tpu7x-", "tpu7x"},
                                  {"e2-", "cpu"},
                                  {"n2-", "cpu"},
                                  {"n2d-", "cpu"},
                                  {"c3-", "cpu"}};

int numberIn(std::string_view text) { return static_cast<int>(parseQuantity(text).value_or(1)); }

// "-8g" and "-4t" count chips. The others count vCPUs: twelve to a GPU on G2's multi-GPU shapes, and 48 on
// G4.
int chipsOf(const std::string& machineType) {
  const std::vector<std::string> words = split(machineType, '-');
  const bool suffixed = machineType.ends_with("-nolssd") || machineType.ends_with("-metal");
  const std::string& size = words.at(words.size() - (suffixed ? 2 : 1));
  if (size.ends_with('g') || size.ends_with('t')) return numberIn(size.substr(0, size.size() - 1));
  if (machineType.starts_with("g4-")) return std::max(1, numberIn(size) / 48);
  // An N1 with more than 48 vCPUs takes no fewer than four T4s.
  if (machineType.starts_with("n1-")) return numberIn(size) > 48 ? 4 : 1;
  return machineType.starts_with("g2-") && numberIn(size) % 24 == 0 ? numberIn(size) / 12 : 1;
}

void shapeSlice(NodePool& pool) {
  if (pool.topology.empty()) {
    const bool flat = pool.accelerator == "tpu-v6e-slice" || pool.accelerator.starts_with("tpu-v5-lite-") ||
                      pool.accelerator.starts_with("tpu-v3-");
    const char* cube = pool.chips == 1 ? "1x1x1" : "2x2x1";
    pool.topology =
        flat ? valueOf({{"1", "1x1"}, {"4", "2x2"}, {"8", "2x4"}}, std::to_string(pool.chips)) : cube;
  }
  int chips = 1;
  for (const std::string& side : split(pool.topology, 'x')) chips *= numberIn(side);
  if (chips > pool.chips) pool.sliceHosts = chips / pool.chips;
  pool.labels.emplace("cloud.google.com/gke-tpu-accelerator", pool.accelerator);
  pool.labels.emplace("cloud.google.com/gke-tpu-topology", pool.topology);
}

void addGkeLabels(NodePool& pool) {
  pool.preemptible = pool.labels.contains("cloud.google.com/gke-preemptible");
  const char* provisioning = pool.preemptible ? "preemptible" : "spot";
  pool.labels.insert({{kNodePoolLabel, pool.name},
                      {"topology.kubernetes.io/region", kRegion},
                      {"cloud.google.com/gke-provisioning", pool.spot ? provisioning : "standard"}});
  if (pool.spot && !pool.preemptible) pool.labels.emplace(kSpotLabel, "true");
  if (pool.flexStart) {
    pool.labels[kFlexStartLabel] = "true";
    pool.labels["cloud.google.com/gke-provisioning"] = "flex-start";
  }
  if (pool.queued) pool.labels[kQueuedLabel] = "true";
  if (pool.isCpu()) return;
  pool.labels.emplace("cloud.google.com/gke-accelerator-count", std::to_string(pool.chips));
  if (pool.isTpu()) {
    shapeSlice(pool);
  } else {
    pool.labels.emplace("cloud.google.com/gke-accelerator", pool.accelerator);
  }
}

void readWayOfBuying(NodePool& pool, const Json& spec) {
  pool.flexStart = textAt(spec, {"capacity"}) == "FlexStart";
  pool.queued = flagAt(spec, {"queuedProvisioning"});
  if (const auto limit = parseDuration(textAt(spec, {"maxRunDuration"}))) pool.runLimit = *limit;
  if (pool.flexStart && !pool.runLimit) pool.runLimit = 7 * 24h;
  if (spec.contains("maxNodesPerZone"))
    pool.maxNodesPerZone = static_cast<int>(integerAt(spec, {"maxNodesPerZone"}));
  for (const char* key : {"name", "project"}) {
    if (const std::string value = textAt(spec, {"reservation", key}); !value.empty())
      pool.labels.insert({{std::string("cloud.google.com/reservation-") + key, value},
                          {"cloud.google.com/reservation-affinity", "specific"}});
  }
  pool.karpenter = pool.labels.contains("karpenter.sh/nodepool");
  if (!pool.karpenter) return;
  pool.labels.emplace("karpenter.sh/capacity-type", pool.spot ? "spot" : "on-demand");
  pool.unneededTime = 0s;
}

}  // namespace

NodeResources NodePool::capacity() const {
  if (!isCpu()) return capacityOf(machineType, chips);
  const long gibPerCpu = machineType.find("-highmem-") != std::string::npos ? 8 : 4;
  return {chips * 1000L, chips * gibPerCpu * 1024};
}

Json NodePool::taints() const {
  Json all = ownTaints;
  if (!isCpu()) all.push_back({{"key", resource()}, {"value", "present"}, {"effect", "NoSchedule"}});
  for (const char* key : {kSpotLabel, kFlexStartLabel, kQueuedLabel, kClassLabel}) {
    if (labels.contains(key))
      all.push_back({{"key", key}, {"value", labels.at(key)}, {"effect", "NoSchedule"}});
  }
  if (valueOf(labels, "kubernetes.io/arch") == "arm64")
    all.push_back({{"key", "kubernetes.io/arch"}, {"value", "arm64"}, {"effect", "NoSchedule"}});
  return all;
}

int NodePool::targetSize(const std::string& zone) const {
  return static_cast<int>(std::ranges::count_if(instances, [&](const Instance& each) {
    return each.state != Instance::State::Deleting && (zone.empty() || each.zone == zone);
  }));
}

bool NodePool::mayGrow(const std::string& zone, int more) const {
  return targetSize() + more <= maxNodes && targetSize(zone) + more <= maxNodesPerZone.value_or(maxNodes);
}

bool NodePool::takesOnlyHyperdisks() const {
  return machineType.starts_with("ct6e-") || machineType.starts_with("tpu7x-") ||
         machineType.starts_with("a4");
}

std::string NodePool::shortageIn(const std::string& zone, int more) const {
  if (quota && std::ranges::count_if(instances, &Instance::billed) + more > *quota) return "QUOTA_EXCEEDED";
  const auto inZone = std::ranges::count_if(
      instances, [&](const Instance& each) { return each.billed && each.zone == zone; });
  return stock.contains(zone) && inZone + more > stock.at(zone) ? "ZONE_RESOURCE_POOL_EXHAUSTED" : "";
}

std::optional<NodePool> nodePoolFor(const Json& acceleratorPool) {
  const Json& spec = jsonAt(acceleratorPool, {"spec"});
  const std::string scaling = spec.contains("scaling") ? textAt(spec, {"scaling"}) : "Autoscaler";
  NodePool pool{.machineType = textAt(spec, {"machineType"}),
                .accelerator = textAt(spec, {"accelerator"}),
                .topology = textAt(spec, {"topology"}),
                .spot = textAt(spec, {"capacity"}) == "Spot",
                .autoscaled = scaling == "Autoscaler",
                .minNodes = static_cast<int>(integerAt(spec, {"minNodes"})),
                .unneededTime = parseDuration(textAt(spec, {"idleTimeout"})).value_or(10min),
                .labels = labelsAt(spec, {"nodeSelector"})};
  bool onGke = pool.labels.empty() || pool.labels.contains(kNodePoolLabel);
  for (const auto& [series, accelerator] : kAcceleratorBySeries) {
    if (!pool.machineType.starts_with(series)) continue;
    onGke = true;
    if (pool.accelerator.empty()) pool.accelerator = accelerator;
  }
  // A ComputeClass has a node pool of its own, whatever the AcceleratorPool says.
  if (pool.accelerator.empty() || spec.contains("computeClass")) return std::nullopt;
  readWayOfBuying(pool, spec);
  if (const Json& price = jsonAt(spec, {"nodeHourlyUSD"}); price.is_number())
    pool.nodeHourlyUsd = price.get<double>();
  const int usualChips =
      pool.isCpu() ? numberIn(split(pool.machineType, '-').back()) : chipsOf(pool.machineType);
  pool.chips = static_cast<int>(integerAt(spec, {"chipsPerNode"}, usualChips));

  pool.name = pool.labels.contains(kNodePoolLabel) ? pool.labels.at(kNodePoolLabel)
                                                   : textAt(acceleratorPool, {"metadata", "name"});
  pool.labels.insert({{"kubernetes.io/os", "linux"},
                      {"kubernetes.io/arch", pool.machineType.starts_with("a4x-") ? "arm64" : "amd64"},
                      {"node.kubernetes.io/instance-type", pool.machineType}});
  if (onGke) addGkeLabels(pool);

  for (const Json& zone : itemsAt(spec, {"zones"})) pool.zones.push_back(textAt(zone, {}));
  if (const std::string zone = valueOf(pool.labels, "topology.kubernetes.io/zone"); !zone.empty())
    pool.zones = {zone};
  if (pool.zones.empty()) pool.zones = {kZone};
  if (pool.sliceHosts > 0) pool.zones.resize(1);
  for (const Json& toleration : itemsAt(spec, {"tolerations"})) {
    pool.ownTaints.push_back({{"key", textAt(toleration, {"key"})},
                              {"value", textAt(toleration, {"value"})},
                              {"effect", toleration.value("effect", "NoSchedule")}});
  }

  const int usualMost = scaling == "Fixed" ? std::max(1, pool.minNodes) : kDefaultMaxNodes;
  pool.maxNodes =
      pool.sliceHosts > 0 ? pool.sliceHosts : static_cast<int>(integerAt(spec, {"maxNodes"}, usualMost));
  if (scaling == "Fixed") pool.initialNodes = pool.maxNodes;
  if (pool.autoscaled && pool.minNodes > 0) pool.initialNodes = std::max(pool.minNodes, pool.sliceHosts);
  return pool;
}

std::optional<NodePool> nodePoolForClass(const Json& computeClass) {
  const auto rules = itemsAt(computeClass, {"spec", "priorities"});
  if (rules.empty() || !flagAt(computeClass, {"spec", "nodePoolAutoCreation", "enabled"}))
    return std::nullopt;
  const Json& rule = rules.front();
  const std::string name = textAt(computeClass, {"metadata", "name"});
  const Labels tpuSeries{{"tpu-v5-lite-podslice", "ct5lp-hightpu"},
                         {"tpu-v5p-slice", "ct5p-hightpu"},
                         {"tpu-v6e-slice", "ct6e-standard"}};
  const std::string tpuMachine = fmt::format("{}-{}t", valueOf(tpuSeries, textAt(rule, {"tpu", "type"})),
                                             integerAt(rule, {"tpu", "count"}));
  Json spec = {{"machineType", rule.contains("machineType") ? textAt(rule, {"machineType"}) : tpuMachine},
               {"topology", textAt(rule, {"tpu", "topology"})},
               {"zones", jsonAt(rule, {"location", "zones"})},
               {"idleTimeout", "5s"},
               {"nodeSelector", {{kClassLabel, name}}}};
  if (flagAt(rule, {"spot"})) spec["capacity"] = "Spot";
  if (flagAt(rule, {"flexStart", "enabled"})) spec["capacity"] = "FlexStart";
  if (const auto seconds = integerAt(rule, {"maxRunDurationSeconds"}); seconds > 0)
    spec["maxRunDuration"] = std::to_string(seconds) + "s";
  return nodePoolFor({{"metadata", {{"name", "nap-" + name}}}, {"spec", spec}});
}

}  // namespace trimtab::sandbox
