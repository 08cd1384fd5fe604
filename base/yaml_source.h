// Makes a file's text fit for yaml-cpp, which differs from kubectl's reader. Private to base/.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace trimtab::yaml_reader {

// Refuses a file that is too large or is not text. Every line keeps its number.
Result<std::string> prepareSource(std::string text);

// Such a file is left for yaml-cpp to decode, so a position in it is not an index into its bytes.
bool isUtf16(std::string_view text);

}  // namespace trimtab::yaml_reader
