// Google Cloud list prices. docs/catalog.md gives the sources.
#pragma once

#include <optional>
#include <vector>

#include "api/enums.h"
#include "base/money.h"
#include "core/planner/catalog.h"

namespace trimtab::planner {

struct Price {
  HourlyRate node;     // host included
  std::string source;  // with region and date
  std::string date;    // empty if the source has none
};

// An empty region means the machine's usual one.
Result<Price> listPrice(const Machine& machine, std::string_view region, api::Capacity capacity);

// The region whose price applies if none is given.
std::string usualRegion(const Machine& machine);

// Every region in which the catalog prices the machine.
std::vector<std::string> regionsOf(const Machine& machine);

// Returns the price of one chip with its share of the host, on the cheapest machine that has it. If `region`
// has no price, the machine's usual region is used.
std::optional<HourlyRate> chipListPrice(std::string_view accelerator, std::string_view region,
                                        api::Capacity capacity);

}  // namespace trimtab::planner
