#include "base/yaml.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

namespace trimtab {
namespace {

// Aliases can nest without end, or multiply a small file into a huge one.
constexpr int kMaxDepth = 100;
constexpr int kMaxValues = 200'000;
constexpr std::size_t kMaxTextMiB = 32;

constexpr std::array<std::string_view, 9> kTrue{"true", "True", "TRUE", "yes", "Yes",
                                                "YES",  "on",   "On",   "ON"};
constexpr std::array<std::string_view, 9> kFalse{"false", "False", "FALSE", "no", "No",
                                                 "NO",    "off",   "Off",   "OFF"};

Json typedScalar(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  if (node.Tag() != "?") return text;
  if (std::ranges::count(kTrue, text) > 0) return true;
  if (std::ranges::count(kFalse, text) > 0) return false;

  std::string digits = text.substr(text.starts_with('+') ? 1 : 0);
  if (!digits.starts_with('_')) std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  double number = 0;
  const auto parsed = std::from_chars(digits.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(number)) return text;
  if (number == std::floor(number) && std::abs(number) < 0x1p53) return static_cast<std::int64_t>(number);
  return number;
}

class Converter {
 public:
  YamlDocument convert(const YAML::Node& root) {
    document_.value = value(root, "", 0);
    return std::exchange(document_, {});
  }

 private:
  Json value(const YAML::Node& node, const std::string& path, int depth) {
    if (depth > kMaxDepth || ++values_ > kMaxValues) {
      throw YAML::Exception(node.Mark(), fmt::format("more than {} levels or {} values, aliases included",
                                                     kMaxDepth, kMaxValues));
    }
    textBytes_ += path.size() + (node.IsScalar() ? node.Scalar().size() : 0);
    if (textBytes_ > kMaxTextMiB << 20U)
      throw YAML::Exception(node.Mark(),
                            fmt::format("more than {} MiB of text, aliases included", kMaxTextMiB));
    document_.lines.try_emplace(path, node.Mark().line + 1);
    if (node.IsScalar()) return typedScalar(node);
    if (node.IsMap()) return object(node, path, depth);
    if (!node.IsSequence()) return nullptr;
    Json items = Json::array();
    for (const auto& item : node) {
      items.push_back(value(item, fmt::format("{}[{}]", path, items.size()), depth + 1));
    }
    return items;
  }

  Json object(const YAML::Node& node, const std::string& path, int depth) {
    Json fields = Json::object();
    Json merged = Json::array();
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      if (key == "<<") {
        Json source = value(entry.second, path, depth + 1);
        merged = source.is_array() ? std::move(source) : Json::array({std::move(source)});
        continue;
      }
      if (fields.contains(key)) {
        throw YAML::Exception(entry.first.Mark(), fmt::format("\"{}\" is set twice; remove one", key));
      }
      const std::string child = path.empty() ? key : fmt::format("{}.{}", path, key);
      document_.lines[child] = entry.first.Mark().line + 1;
      fields[key] = value(entry.second, child, depth + 1);
    }
    for (const Json& source : merged) {
      if (!source.is_object()) throw YAML::Exception(node.Mark(), "<< must refer to a mapping");
      for (const auto& [key, inherited] : source.items()) fields.emplace(key, inherited);
    }
    return fields;
  }

  YamlDocument document_;
  int values_ = 0;
  std::size_t textBytes_ = 0;
};

bool isPlain(const std::string& text) {
  constexpr std::array<std::string_view, 7> kOtherWords{"null", "Null", "NULL", "y", "Y", "n", "N"};
  const auto safe = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("-_./").find(static_cast<char>(each)) != std::string_view::npos;
  };
  return !text.empty() && (std::isalpha(static_cast<unsigned char>(text[0])) != 0 || text[0] == '/') &&
         std::ranges::all_of(text, safe) &&
         std::ranges::count(kTrue, text) + std::ranges::count(kFalse, text) +
                 std::ranges::count(kOtherWords, text) ==
             0;
}

// JSON's scalars are YAML's too.
std::string scalarText(const Json& value) {
  return value.is_string() && isPlain(value.get<std::string>()) ? value.get<std::string>() : dumpJson(value);
}

// The result's first line continues the line that the caller has begun.
std::string blockText(const Json& value, const std::string& indent) {
  if (!value.is_structured() || value.empty()) return scalarText(value) + "\n";
  std::string text;
  for (const auto& [key, item] : value.items()) {
    text += text.empty() ? "" : indent;
    const std::string inner = indent + (value.is_object() && item.is_array() ? "" : "  ");
    if (value.is_array()) {
      text += "- ";
    } else {
      text += scalarText(key) + (item.is_structured() && !item.empty() ? ":\n" + inner : ": ");
    }
    text += blockText(item, inner);
  }
  return text;
}

}  // namespace

int YamlDocument::lineOf(std::string path) const {
  while (!path.empty() && !lines.contains(path)) {
    const auto parent = path.find_last_of(".[");
    path.resize(parent == std::string::npos ? 0 : parent);
  }
  return lines.contains(path) ? lines.at(path) : 1;
}

Result<std::vector<YamlDocument>> parseYaml(std::string text) {
  // yaml-cpp does not take a lone carriage return as a line break, though YAML does.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  try {
    std::vector<YamlDocument> documents;
    Converter converter;
    for (const YAML::Node& node : YAML::LoadAll(text)) {
      if (!node.IsNull()) documents.push_back(converter.convert(node));
    }
    return documents;
  } catch (const YAML::Exception& error) {
    const char* hint = text.find("\n\t") != std::string::npos ? "; indent with spaces, not tabs" : "";
    if (text.find("\xC2\xA0") != std::string::npos)
      hint = "; the file has non-breaking spaces, which YAML does not count as spaces";
    return fail(fmt::format("line {}: {}{}", error.mark.line + 1, error.msg, hint));
  }
}

std::string dumpYaml(const Json& value) { return blockText(value, ""); }

}  // namespace trimtab
