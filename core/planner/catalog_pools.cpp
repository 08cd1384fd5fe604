#include "core/planner/catalog_pools.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/planner/prices.h"

namespace trimtab::planner {
namespace {

constexpr auto kNameSuffixes =
    std::to_array<std::pair<api::Capacity, std::string_view>>({{api::Capacity::Spot, ".spot"},
                                                               {api::Capacity::OnDemand, ""},
                                                               {api::Capacity::FlexStart, ".flex-start"}});

// "" is a single host.
std::vector<std::string> topologiesOf(const Machine& machine, const std::set<std::string>& wanted) {
  std::vector<std::string> all{""};
  if (api::familyOf(machine.accelerator) != api::Family::Tpu) return all;
  const Chip& chip = *findChip(machine.accelerator);
  for (const std::string& each : wanted) {
    if (api::chipsInTopology(each) > machine.chips && offersTopology(chip, machine.chips, each))
      all.emplace_back(each);
  }
  return all;
}

}  // namespace

std::vector<api::AcceleratorPool> catalogPools(const std::vector<std::string>& regions,
                                               std::set<std::string> topologies) {
  topologies.insert({"2x4", "4x4", "4x8", "8x8", "8x16", "16x16", "2x2x2", "2x2x4", "2x4x4", "4x4x4", "4x4x8",
                     "4x8x8", "8x8x8"});
  std::vector<api::AcceleratorPool> pools;
  for (const Machine& machine : allMachines()) {
    if (!isRanked(machine)) continue;
    const std::vector<std::string> shapes = topologiesOf(machine, topologies);
    for (const std::string& region : regionsOf(machine)) {
      if (!regions.empty() && std::ranges::count(regions, region) == 0) continue;
      for (const auto& [capacity, suffix] : kNameSuffixes) {
        const auto price = listPrice(machine, region, capacity);
        if (!price || (price->doubtful && regions.empty())) continue;
        for (const std::string& topology : shapes) {
          const std::string name =
              fmt::format("{}{}{}.{}{}", machine.name, topology.empty() ? "" : ".", topology, region, suffix);
          pools.push_back({{.name = name},
                           {.machineType = std::string(machine.name),
                            .topology = topology,
                            .capacity = capacity,
                            .region = region,
                            .nodeSelector = {{api::kNodePoolLabel, name}}}});
        }
      }
    }
  }
  return pools;
}

}  // namespace trimtab::planner
