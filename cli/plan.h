// trimtab plan: the operator's ranking, for pools that are empty and in stock, and advice beside it.
#pragma once

#include <optional>
#include <vector>

#include "base/time.h"
#include "cli/input.h"

namespace trimtab::cli {

struct PlanOptions {
  bool asJson = false;
  bool catalog = false;  // beside the pools given
  std::vector<std::string> regions;
  std::vector<std::string> assumptions;  // each NAME=VALUE
  bool asHtml = false;
  bool all = false;  // The text lists every placement and assumption.
};

// The text to print. With no pools, it plans on the catalog.
Result<std::string> plan(const Input& jobs, const std::optional<Input>& pools, const PlanOptions& options,
                         Time now);

}  // namespace trimtab::cli
