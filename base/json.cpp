#include "base/json.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/json_sieve.h"

namespace trimtab {
namespace {

const Json kNull;

}  // namespace

Result<Json> parseJson(std::string_view text) { return siftJson(text, {}); }

std::string dumpJson(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json& jsonAt(const Json& root, JsonPath path) {
  const Json* value = &root;
  for (const char* key : path) {
    const auto found = value->find(key);
    if (found == value->end()) return kNull;
    value = &*found;
  }
  return *value;
}

std::string textAt(const Json& root, JsonPath path) {
  const Json& value = jsonAt(root, path);
  return value.is_string() ? value.get<std::string>() : std::string();
}

std::int64_t integerAt(const Json& root, JsonPath path, std::int64_t fallback) {
  const Json& value = jsonAt(root, path);
  return value.is_number_integer() ? value.get<std::int64_t>() : fallback;
}

bool flagAt(const Json& root, JsonPath path) { return jsonAt(root, path) == true; }

std::optional<Time> timeAt(const Json& root, JsonPath path) {
  const std::string text = textAt(root, path);
  if (text.empty()) return std::nullopt;
  const auto time = parseTime(text);
  return time ? std::optional(*time) : std::nullopt;
}

Labels labelsAt(const Json& root, JsonPath path) {
  Labels labels;
  const Json& object = jsonAt(root, path);
  if (!object.is_object()) return labels;
  for (const auto& [key, value] : object.items()) {
    if (value.is_string()) labels[key] = value.get<std::string>();
  }
  return labels;
}

std::span<const Json> itemsAt(const Json& root, JsonPath path) {
  const Json& value = jsonAt(root, path);
  if (!value.is_array()) return {};
  return value.get_ref<const Json::array_t&>();
}

const Json& findItem(std::span<const Json> items, const char* key, std::string_view value) {
  const auto found =
      std::ranges::find_if(items, [&](const Json& item) { return textAt(item, {key}) == value; });
  return found == items.end() ? kNull : *found;
}

std::string valueOf(const Labels& labels, const std::string& key) {
  const auto found = labels.find(key);
  return found == labels.end() ? std::string() : found->second;
}

bool hasAll(const Labels& labels, const Labels& wanted) { return std::ranges::includes(labels, wanted); }

}  // namespace trimtab
