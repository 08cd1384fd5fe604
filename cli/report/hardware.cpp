#include "cli/report/hardware.h"

#include <algorithm>

#include "core/capacity/providers.h"
#include "core/planner/stock.h"

namespace trimtab::report {

// The first match wins.
std::string acceleratorNamed(const std::string& model) {
  if (planner::findChip(model) != nullptr) return model;
  const auto says = [&](const char* word) { return model.find(word) != std::string::npos; };
  if (says("A100")) return says("80GB") ? "nvidia-a100-80gb" : "nvidia-tesla-a100";
  if (says("H100")) return "nvidia-h100-80gb";
  if (says("H200")) return "nvidia-h200-141gb";
  if (says(" B200")) return "nvidia-b200";
  if (model.ends_with(" L4")) return "nvidia-l4";
  return model.ends_with(" T4") ? "nvidia-tesla-t4" : model;
}

Hardware hardwareOf(const Labels& labels, int parts, const std::vector<planner::Pool>& pools) {
  const auto listed = std::ranges::find_if(
      pools, [&](const planner::Pool& each) { return each.price && each.selects(labels); });
  const std::string machineType = valueOf(labels, api::kMachineTypeLabel);
  const planner::Machine* machine = planner::findMachine(machineType);
  // NVIDIA's feature discovery counts the whole GPUs of any machine.
  int chips = static_cast<int>(std::strtol(valueOf(labels, "nvidia.com/gpu.count").c_str(), nullptr, 10));
  if (machine != nullptr && api::familyOf(machine->accelerator) != api::Family::Cpu) chips = machine->chips;
  if (chips <= 0 || chips > parts) chips = parts;
  const planner::Pool pool =
      listed != pools.end()
          ? *listed
          : core::resolvePool(
                {.spec = {.machineType = machineType,
                          .accelerator = valueOf(labels, api::kGpuLabel) + valueOf(labels, api::kTpuLabel),
                          .chipsPerNode = chips,
                          .region = valueOf(labels, api::kRegionLabel)},
                 .status = {.provisioning = api::provisioningOf(labels)}});
  if (listed != pools.end()) chips = std::min(chips, pool.chipsPerNode);
  Hardware hardware{.accelerator = pool.accelerator,
                    .region = planner::regionOf(pool),
                    .capacity = pool.spec.capacity,
                    .assumed = !pool.price,
                    .pool = pool.name,
                    .partsPerChip = (parts + chips - 1) / chips};
  if (hardware.accelerator.empty()) hardware.accelerator = valueOf(labels, "nvidia.com/gpu.product");
  if (pool.price) {
    hardware.chipHourly = pool.price->node * (1.0 / std::max(parts, pool.chipsPerNode));
  } else if (const auto each =
                 planner::chipListPrice(pool.accelerator, pool.spec.region, pool.spec.capacity)) {
    hardware.chipHourly = *each * (static_cast<double>(chips) / parts);
  }
  return hardware;
}

Hardware hardwareOf(const metrics::NodePrice& price) {
  return {price.accelerator,
          price.region,
          price.capacity,
          price.rate * (1.0 / price.parts),
          false,
          price.pool,
          (price.parts + price.chips - 1) / price.chips};
}

std::optional<Hardware> hardwareOf(const metrics::PastNode& node, const std::vector<planner::Pool>& pools) {
  Labels labels;
  const auto recover = [&](const std::string& name) {
    if (const auto found = node.labels.find(metrics::asMetricLabel(name)); found != node.labels.end())
      labels[name] = found->second;
  };
  for (const char* name : {api::kMachineTypeLabel, api::kGpuLabel, api::kTpuLabel, api::kRegionLabel,
                           api::kSpotLabel, api::kFlexStartLabel, api::kQueuedLabel, api::kPreemptibleLabel,
                           api::kProvisioningLabel, "nvidia.com/gpu.count", "nvidia.com/gpu.product"})
    recover(name);
  for (const planner::Pool& pool : pools) {
    for (const auto& [name, value] : pool.selector) recover(name);
  }
  const Hardware hardware = hardwareOf(labels, node.parts, pools);
  return hardware.chipHourly ? std::optional(hardware) : std::nullopt;
}

}  // namespace trimtab::report
