// trimtab plan: the operator's ranking, for pools that are empty and in stock.
#pragma once

#include <string>

#include "base/time.h"

namespace trimtab::cli {

struct Input {
  std::string name;
  std::string text;
};

// The text to print.
Result<std::string> plan(const Input& job, const Input& pools, bool asJson, Time now);

}  // namespace trimtab::cli
