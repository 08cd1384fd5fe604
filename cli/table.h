#pragma once

#include <string>
#include <vector>

namespace trimtab::cli {

using Row = std::vector<std::string>;

// Aligns the columns as kubectl does.
std::string formatTable(const std::vector<Row>& rows);

}  // namespace trimtab::cli
