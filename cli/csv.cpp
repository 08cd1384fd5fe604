#include "cli/csv.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::cli {
namespace {

// A spreadsheet would run text that begins like a formula.
std::string csvField(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : dumpJson(value);
  std::string text = value.get<std::string>();
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  return text.find_first_of("\",\r\n") == std::string::npos ? text
                                                            : "\"" + join(split(text, '"'), "\"\"") + "\"";
}

}  // namespace

std::string csvLine(const std::vector<Json>& fields) {
  std::string line;
  for (const Json& field : fields) line += (&field == &fields.front() ? "" : ",") + csvField(field);
  return line + "\r\n";
}

}  // namespace trimtab::cli
