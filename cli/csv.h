#pragma once

#include <vector>

#include "base/json.h"

namespace trimtab::cli {

// One line, with its end. A null is an empty field, and text stays text in a spreadsheet.
std::string csvLine(const std::vector<Json>& fields);

}  // namespace trimtab::cli
