// Forgiving reads of JSON from outside: a missing or mistyped value is the fallback, never an exception.
// Only declares the JSON type; include <nlohmann/json.hpp> to build or walk one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "base/result.h"
#include "base/time.h"

namespace trimtab {

using Json = nlohmann::json;
using JsonPath = std::initializer_list<const char*>;
using Labels = std::map<std::string, std::string>;

Result<Json> parseJson(std::string_view text);
// Replaces invalid UTF-8 instead of throwing.
std::string dumpJson(const Json& value, int indent = -1);

const Json& jsonAt(const Json& root, JsonPath path);
std::string textAt(const Json& root, JsonPath path);
std::int64_t integerAt(const Json& root, JsonPath path, std::int64_t fallback = 0);
bool flagAt(const Json& root, JsonPath path);
std::optional<Time> timeAt(const Json& root, JsonPath path);
Labels labelsAt(const Json& root, JsonPath path);
std::span<const Json> itemsAt(const Json& root, JsonPath path);

// The first item whose `key` holds `value`, or null.
const Json& findItem(std::span<const Json> items, const char* key, std::string_view value);

std::string valueOf(const Labels& labels, const std::string& key);
bool hasAll(const Labels& labels, const Labels& wanted);

}  // namespace trimtab
