// Google Cloud list prices. docs/catalog.md gives the sources.
#pragma once

#include "api/enums.h"
#include "base/money.h"
#include "planner/catalog.h"

namespace trimtab::planner {

struct Price {
  HourlyRate node;     // host included
  std::string source;  // with region and date
};

// An empty region means the machine's usual one.
Result<Price> listPrice(const Machine& machine, std::string_view region, api::Capacity capacity);

}  // namespace trimtab::planner
