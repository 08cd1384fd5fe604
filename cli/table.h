#pragma once

#include <optional>
#include <string>
#include <vector>

namespace trimtab::cli {

using Row = std::vector<std::string>;

// Aligns the columns as kubectl does.
std::string formatTable(const std::vector<Row>& rows);

// "41%", or "-" if it is unknown.
std::string percent(std::optional<double> share);

}  // namespace trimtab::cli
