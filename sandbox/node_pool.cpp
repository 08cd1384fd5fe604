#include "sandbox/node_pool.h"

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "sandbox/layout.h"

namespace trimtab::sandbox {
namespace {

constexpr int kDefaultMaxNodes = 100;

const Labels kAcceleratorBySeries{{"n1-", "nvidia-tesla-t4"},
                                  {"g2-", "nvidia-l4"},
                                  {"a2-highgpu", "nvidia-tesla-a100"},
                                  {"a2-megagpu", "nvidia-tesla-a100"},
                                  {"a2-ultragpu", "nvidia-a100-80gb"},
                                  {"a3-highgpu", "nvidia-h100-80gb"},
                                  {"a3-megagpu", "nvidia-h100-mega-80gb"},
                                  {"a3-ultragpu", "nvidia-h200-141gb"},
                                  {"a4-", "nvidia-b200"},
                                  {"ct4p-", "tpu-v4-podslice"},
                                  {"ct5lp-", "tpu-v5-lite-podslice"},
                                  {"ct5p-", "tpu-v5p-slice"},
                                  {"ct6e-", "tpu-v6e-slice"},
                                  {"tpu7x-", "tpu7x"}};

int numberIn(std::string_view text) { return static_cast<int>(parseQuantity(text).value_or(1)); }

// "-8g" and "-4t" count chips. G2 counts vCPUs, with twelve to a GPU on its multi-GPU shapes.
int chipsOf(const std::string& machineType) {
  const std::string size = split(machineType, '-').back();
  if (size.ends_with('g') || size.ends_with('t')) return numberIn(size.substr(0, size.size() - 1));
  return machineType.starts_with("g2-") && numberIn(size) % 24 == 0 ? numberIn(size) / 12 : 1;
}

void shapeSlice(NodePool& pool) {
  if (pool.topology.empty()) {
    const bool flat = pool.accelerator == "tpu-v6e-slice" || pool.accelerator == "tpu-v5-lite-podslice";
    pool.topology =
        flat ? valueOf({{"1", "1x1"}, {"4", "2x2"}, {"8", "2x4"}}, std::to_string(pool.chips)) : "2x2x1";
  }
  int chips = 1;
  for (const std::string& side : split(pool.topology, 'x')) chips *= numberIn(side);
  if (chips > pool.chips) pool.sliceHosts = chips / pool.chips;
  pool.labels.emplace("cloud.google.com/gke-tpu-accelerator", pool.accelerator);
  pool.labels.emplace("cloud.google.com/gke-tpu-topology", pool.topology);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> NodePool::taints() const {
  std::vector<std::pair<std::string, std::string>> all{{resource(), "present"}};
  if (spot) all.emplace_back("cloud.google.com/gke-spot", "true");
  return all;
}

int NodePool::targetSize() const {
  return static_cast<int>(std::ranges::count_if(
      instances, [](const Instance& each) { return each.state != Instance::State::Deleting; }));
}

std::optional<NodePool> nodePoolFor(const Json& acceleratorPool) {
  const Json& spec = jsonAt(acceleratorPool, {"spec"});
  const std::string scaling = textAt(spec, {"scaling"});
  NodePool pool{.machineType = textAt(spec, {"machineType"}),
                .accelerator = textAt(spec, {"accelerator"}),
                .topology = textAt(spec, {"topology"}),
                .spot = textAt(spec, {"capacity"}) == "Spot",
                .autoscaled = scaling == "Autoscaler",
                .minNodes = static_cast<int>(integerAt(spec, {"minNodes"})),
                .unneededTime = parseDuration(textAt(spec, {"idleTimeout"})).value_or(10min),
                .labels = labelsAt(spec, {"nodeSelector"})};
  for (const auto& [series, accelerator] : kAcceleratorBySeries) {
    if (pool.accelerator.empty() && pool.machineType.starts_with(series)) pool.accelerator = accelerator;
  }
  if (pool.accelerator.empty()) return std::nullopt;
  if (const Json& price = jsonAt(spec, {"nodeHourlyUSD"}); price.is_number())
    pool.nodeHourlyUsd = price.get<double>();
  pool.chips = static_cast<int>(integerAt(spec, {"chipsPerNode"}, chipsOf(pool.machineType)));

  pool.name =
      pool.labels.emplace("cloud.google.com/gke-nodepool", textAt(acceleratorPool, {"metadata", "name"}))
          .first->second;
  pool.labels.insert({{"kubernetes.io/os", "linux"},
                      {"kubernetes.io/arch", "amd64"},
                      {"node.kubernetes.io/instance-type", pool.machineType},
                      {"topology.kubernetes.io/region", kRegion},
                      {"topology.kubernetes.io/zone", kZone},
                      {"cloud.google.com/gke-accelerator-count", std::to_string(pool.chips)},
                      {"cloud.google.com/gke-provisioning", pool.spot ? "spot" : "standard"}});
  if (pool.spot) pool.labels.emplace("cloud.google.com/gke-spot", "true");
  if (pool.isTpu()) {
    shapeSlice(pool);
  } else {
    pool.labels.emplace("cloud.google.com/gke-accelerator", pool.accelerator);
  }

  const int usualMost = scaling == "Fixed" ? std::max(1, pool.minNodes) : kDefaultMaxNodes;
  pool.maxNodes =
      pool.sliceHosts > 0 ? pool.sliceHosts : static_cast<int>(integerAt(spec, {"maxNodes"}, usualMost));
  if (scaling == "Fixed") pool.initialNodes = pool.maxNodes;
  if (pool.autoscaled && pool.minNodes > 0) pool.initialNodes = std::max(pool.minNodes, pool.sliceHosts);
  return pool;
}

}  // namespace trimtab::sandbox
