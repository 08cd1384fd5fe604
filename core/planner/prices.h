// Google Cloud list prices, from catalog/prices.txt.
#pragma once

#include <optional>
#include <vector>

#include "api/enums.h"
#include "base/money.h"
#include "core/planner/catalog.h"

namespace trimtab::planner {

struct Price {
  HourlyRate node;        // host included
  std::string source;     // with region and date
  std::string date;       // empty if the source has none
  bool doubtful = false;  // It is an implausibly low spot price, and `source` says so.
};

// An empty region means the machine's usual one. Reserved capacity has the on-demand price, or the calendar
// price if the machine is not sold on demand.
Result<Price> listPrice(const Machine& machine, std::string_view region, api::Capacity capacity);

// Returns the price of a reservation in calendar mode.
Result<Price> calendarPrice(const Machine& machine, std::string_view region);

// The region whose price applies if none is given. It is empty if the machine has no price.
std::string usualRegion(const Machine& machine);

// Every region in which the catalog prices the machine.
std::vector<std::string> regionsOf(const Machine& machine);

// Returns the price of one chip with its share of the host, on the cheapest ranked machine that has it. If
// `region` has no price, the machine's usual region is used.
std::optional<HourlyRate> chipListPrice(std::string_view accelerator, std::string_view region,
                                        api::Capacity capacity);

}  // namespace trimtab::planner
