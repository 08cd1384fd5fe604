#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace trimtab::http {

// Makes text safe as one path segment, query value or form value.
std::string escape(std::string_view text);

// The decoded value of one parameter of a query or a form, or empty. It throws on a malformed escape.
std::string parameter(std::string_view query, std::string_view name);

std::string encodeBase64(const std::string& bytes);
Result<std::string> decodeBase64(const std::string& text);

}  // namespace trimtab::http
