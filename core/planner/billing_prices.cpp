#include "core/planner/billing_prices.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/planner/prices.h"

namespace trimtab::planner {
namespace {

struct SkuNames {
  std::string_view series;
  std::string_view chip;
  std::string_view host;  // A TPU's host has no SKU, as it is free.
};

constexpr auto kSkuNames =
    std::to_array<SkuNames>({{"n1", "Nvidia Tesla T4 GPU", "N1 Predefined Instance"},
                             {"g2", "Nvidia L4 GPU", "G2 Instance"},
                             {"a2-highgpu", "Nvidia Tesla A100 GPU", "A2 Instance"},
                             {"a2-megagpu", "Nvidia Tesla A100 GPU", "A2 Instance"},
                             {"a2-ultragpu", "Nvidia Tesla A100 80GB GPU", "A2 Instance"},
                             {"a3-highgpu", "Nvidia H100 80GB GPU", "A3 Instance"},
                             {"ct5lp", "TpuV5e"},
                             {"ct5p", "TpuV5p"},
                             {"ct6e", "TpuV6e"}});

// Returns how many units of each SKU make up the machine.
std::map<std::string, int> partsOf(const Machine& machine, bool spot) {
  const auto* names = std::ranges::find(kSkuNames, machine.series, &SkuNames::series);
  if (names == kSkuNames.end()) return {};
  std::map<std::string, int> parts{
      {fmt::format("{}{}", names->chip, spot ? " attached to Spot Preemptible VMs" : ""), machine.chips}};
  if (names->host.empty()) return parts;
  const std::string host = fmt::format("{}{}", spot ? "Spot Preemptible " : "", names->host);
  parts.insert({{host + " Core", machine.cpus}, {host + " Ram", machine.memoryGiB}});
  return parts;
}

}  // namespace

std::set<std::string> skusOfInterest() {
  std::set<std::string> skus;
  for (const Machine& machine : allMachines()) {
    for (const bool spot : {false, true}) {
      for (const auto& [sku, units] : partsOf(machine, spot)) skus.insert(sku);
    }
  }
  return skus;
}

std::string billingSubject(const api::PoolSpec& spec) {
  return fmt::format("{}/{}/{}", spec.machineType, spec.region, api::nameOf(spec.capacity));
}

std::optional<api::BillingPrice> billingPrice(const SkuPrices& prices, const api::PoolSpec& spec) {
  const Machine* machine = findMachine(spec.machineType);
  if (machine == nullptr) return std::nullopt;
  const std::string region = spec.region.empty() ? usualRegion(*machine) : spec.region;
  double usd = 0;
  for (const auto& [sku, units] : partsOf(*machine, spec.capacity == api::Capacity::Spot)) {
    const auto found = prices.usd.find({region, sku});
    if (found == prices.usd.end() || found->second <= 0) return std::nullopt;
    usd += found->second * units;
  }
  if (usd == 0) return std::nullopt;
  return api::BillingPrice{billingSubject(spec), HourlyRate::fromUsd(usd), prices.date};
}

}  // namespace trimtab::planner
