#pragma once

#include <string_view>

#include "base/result.h"

namespace trimtab {

inline constexpr double kGibibyte = 1024.0 * 1024 * 1024;

// A Kubernetes quantity: "160Gi", "500m", "1e3".
Result<double> parseQuantity(std::string_view text);

// A count as people write model sizes: "8B", "8b", "350M", "8e9", "8000000000".
Result<double> parseCount(std::string_view text);

}  // namespace trimtab
