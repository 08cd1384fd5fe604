#include "core/planner/billing_prices.h"

#include <fmt/core.h>

#include "core/planner/catalog_data.h"
#include "core/planner/prices.h"

namespace trimtab::planner {
namespace {

const Machine* machineOf(const api::PoolSpec& spec) {
  return findMachineWith(spec.machineType, spec.accelerator, spec.chipsPerNode);
}

// Returns how many units of each SKU make up the machine.
std::map<std::string, double> partsOf(const Machine& machine, const CatalogData::Skus& skus) {
  std::map<std::string, double> parts;
  if (!skus.chip.empty()) parts.emplace(skus.chip, machine.chips * chipShareOf(machine));
  if (!skus.host.empty()) {
    parts.emplace(fmt::format("{} Core", skus.host), machine.cpus);
    parts.emplace(fmt::format("{} Ram", skus.host), machine.memoryGiB);
  }
  return parts;
}

// Returns 0 unless every part has a price.
double sumOf(const std::map<std::string, double>& parts, const SkuPrices& prices, const std::string& region) {
  double usd = 0;
  for (const auto& [sku, units] : parts) {
    const auto found = prices.usd.find({region, sku});
    if (found == prices.usd.end() || found->second <= 0) return 0;
    usd += found->second * units;
  }
  return usd;
}

}  // namespace

std::set<std::string> skusOfInterest() {
  std::set<std::string> descriptions;
  for (const auto& [name, type] : catalogData().machineTypes) {
    for (const Machine& machine : type.forms) {
      for (const auto& [terms, skus] : catalogData().series.at(machine.series).skus) {
        for (const auto& [sku, units] : partsOf(machine, skus)) descriptions.insert(sku);
      }
    }
  }
  return descriptions;
}

std::string billingSubject(const api::PoolSpec& spec) {
  std::string subject = fmt::format("{}/{}/{}", spec.machineType, spec.region, api::nameOf(spec.capacity));
  // A machine's usual form is not spelled out, so that prices that are already stored still apply.
  if (const Machine* machine = machineOf(spec); machine != findMachine(spec.machineType))
    subject += fmt::format("/{}/{}", machine->accelerator, machine->chips);
  return subject;
}

std::optional<api::BillingPrice> billingPrice(const SkuPrices& prices, const api::PoolSpec& spec) {
  const Machine* machine = machineOf(spec);
  if (machine == nullptr) return std::nullopt;
  const std::string region = spec.region.empty() ? usualRegion(*machine) : spec.region;
  for (const auto& [terms, skus] : catalogData().series.at(machine->series).skus) {
    if (terms != termsOf(*machine, spec.capacity)) continue;
    if (const double usd = sumOf(partsOf(*machine, skus), prices, region); usd > 0)
      return api::BillingPrice{billingSubject(spec), HourlyRate::fromUsd(usd), prices.date};
  }
  return std::nullopt;
}

}  // namespace trimtab::planner
