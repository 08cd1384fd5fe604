#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace trimtab {

Result<std::string> readFile(const std::string& path, std::size_t maxMiB = 64);

// Creates missing folders and replaces the file in one step, so that no reader sees half of it.
Result<> writeFile(const std::string& path, std::string_view content);

// The variable's value, or empty.
std::string environmentVariable(const char* name);

}  // namespace trimtab
