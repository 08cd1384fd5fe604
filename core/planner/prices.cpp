#include "core/planner/prices.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/catalog_data.h"

namespace trimtab::planner {
namespace {

const CatalogData::Series& seriesOf(const Machine& machine) {
  return catalogData().series.at(machine.series);
}

Result<Price> priceOn(Terms terms, const Machine& machine, std::string_view region) {
  const CatalogData::Series& series = seriesOf(machine);
  if (series.regions.empty()) return fail(fmt::format("the catalog has no price for {}", machine.name));
  if (region.empty()) region = series.regions.front();
  const auto rates = series.ratesByRegion.find(region);
  if (rates == series.ratesByRegion.end())
    return fail(fmt::format("the catalog has no price for {} in {}", machine.name, region));
  const auto found = rates->second.find(terms);
  if (found == rates->second.end() || (machine.spotOnly && terms == Terms::OnDemand))
    return fail(
        fmt::format("the catalog has no {} price for {} in {}", api::nameOf(terms), machine.name, region));

  const CatalogData::Rate& rate = found->second;
  const bool ordinary = terms == Terms::OnDemand || terms == Terms::Spot;
  std::string source = fmt::format("{} price in {} ({}, {})", ordinary ? "list" : api::nameOf(terms), region,
                                   rate.source.name, rate.source.date.empty() ? "undated" : rate.source.date);
  if (machine.name.ends_with("-nolssd")) source += ", for the form with local SSD";
  if (rate.doubtful) source += ", doubtful because it is so far below the on-demand price";
  return Price{
      HourlyRate::fromUsd(rate.perChip * machine.chips * chipShareOf(machine) + rate.perCpu * machine.cpus),
      std::move(source), std::string(rate.source.date), rate.doubtful};
}

}  // namespace

Result<Price> listPrice(const Machine& machine, std::string_view region, api::Capacity capacity) {
  return priceOn(termsOf(machine, capacity), machine, region);
}

Result<Price> calendarPrice(const Machine& machine, std::string_view region) {
  return priceOn(Terms::Calendar, machine, region);
}

std::vector<std::string> regionsOf(const Machine& machine) {
  const auto& regions = seriesOf(machine).regions;
  return {regions.begin(), regions.end()};
}

std::string usualRegion(const Machine& machine) {
  const auto& regions = seriesOf(machine).regions;
  return regions.empty() ? "" : std::string(regions.front());
}

std::optional<HourlyRate> chipListPrice(std::string_view accelerator, std::string_view region,
                                        api::Capacity capacity) {
  std::optional<HourlyRate> cheapest;
  for (const Machine& machine : allMachines()) {
    if (machine.accelerator != accelerator || !isRanked(machine)) continue;
    if (const auto price = listPrice(machine, region, capacity)) {
      const HourlyRate each = price->node * (1.0 / machine.chips);
      cheapest = std::min(each, cheapest.value_or(each));
    }
  }
  return cheapest || region.empty() ? cheapest : chipListPrice(accelerator, "", capacity);
}

}  // namespace trimtab::planner
