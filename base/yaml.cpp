#include "base/yaml.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/exceptions.h>

#include "base/yaml_source.h"
#include "base/yaml_tree.h"

namespace trimtab {
namespace {

using yaml_reader::Node;

constexpr std::array<std::string_view, 11> kTrue{"true", "True", "TRUE", "yes", "Yes", "YES",
                                                 "on",   "On",   "ON",   "y",   "Y"};
constexpr std::array<std::string_view, 11> kFalse{"false", "False", "FALSE", "no", "No", "NO",
                                                  "off",   "Off",   "OFF",   "n",  "N"};

// As kubectl reads it, so the file mode 0644 is octal.
std::optional<std::int64_t> integerOf(std::string digits) {
  const std::size_t start = digits.starts_with('-') ? 1 : 0;
  int base = digits[start] == '0' ? 8 : 10;
  for (const auto& [letter, named] : {std::pair('x', 16), std::pair('o', 8), std::pair('b', 2)}) {
    if (digits[start] != '0' || std::tolower(static_cast<unsigned char>(digits[start + 1])) != letter)
      continue;
    digits.erase(start, 2);
    if (digits[start] == '-') return std::nullopt;
    base = named;
    break;
  }
  const char* end = digits.data() + digits.size();
  std::int64_t integer = 0;
  const auto parsed = std::from_chars(digits.data(), end, integer, base);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(integer) : std::nullopt;
}

Json typedScalar(const std::string& text) {
  if (std::ranges::count(kTrue, text) > 0) return true;
  if (std::ranges::count(kFalse, text) > 0) return false;

  std::string digits = text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  if (!digits.starts_with('_')) std::erase(digits, '_');
  if (const auto integer = integerOf(digits)) return *integer;
  const char* end = digits.data() + digits.size();
  double number = 0;
  const auto parsed = std::from_chars(digits.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end || !std::isfinite(number)) return text;
  if (number == std::floor(number) && std::abs(number) < 0x1p53) return static_cast<std::int64_t>(number);
  return number;
}

// kubectl gives a key a type before it makes it text, so the key `on` is "true".
std::string nameOf(const Node& key) {
  if (key.kind != Node::Kind::Plain && key.kind != Node::Kind::Text)
    throw YAML::Exception(key.mark,
                          "a key must be text; look for a stray comma or an unfilled {{ template }}");
  const Json typed = key.kind == Node::Kind::Plain ? typedScalar(key.text) : Json(key.text);
  return typed.is_string() ? key.text : dumpJson(typed);
}

// Expands aliases and merges, and notes each field's line.
class Converter {
 public:
  YamlDocument convert(const Node& root) {
    document_.value = value(root, "", 0);
    return std::exchange(document_, {});
  }

 private:
  Json value(const Node& node, const std::string& path, std::size_t depth) {
    budget_.spend(node.mark, depth, path.size() + node.text.size());
    document_.lines.try_emplace(path, node.mark.line + 1);
    if (node.kind == Node::Kind::Null) return nullptr;
    if (node.kind == Node::Kind::Plain) return typedScalar(node.text);
    if (node.kind == Node::Kind::Text) return node.text;
    if (node.kind == Node::Kind::Mapping) return object(node, path, depth);
    Json items = Json::array();
    for (const Node* item : node.children) {
      items.push_back(value(*item, fmt::format("{}[{}]", path, items.size()), depth + 1));
    }
    return items;
  }

  Json object(const Node& node, const std::string& path, std::size_t depth) {
    Json::object_t fields;
    std::set<std::string> written;
    for (std::size_t index = 0; index < node.children.size(); index += 2) {
      const Node& key = *node.children[index];
      const Node& content = *node.children[index + 1];
      if (key.kind == Node::Kind::Plain && key.text == "<<") {
        merge(value(content, path, depth + 1), key, fields);
        continue;
      }
      const std::string name = nameOf(key);
      if (!written.insert(name).second)
        throw YAML::Exception(key.mark, fmt::format("\"{}\" is set twice; remove one", name));
      const std::string child = path.empty() ? name : fmt::format("{}.{}", path, name);
      document_.lines[child] = key.mark.line + 1;
      fields[name] = value(content, child, depth + 1);
    }
    return fields;
  }

  // As with kubectl, a merge replaces the keys above it, and the first of several sources wins.
  static void merge(Json sources, const Node& key, Json::object_t& fields) {
    if (!sources.is_array()) sources = Json::array({std::move(sources)});
    for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
      if (!source->is_object()) throw YAML::Exception(key.mark, "<< must refer to a mapping");
      for (auto& [name, inherited] : source->get_ref<Json::object_t&>()) fields[name] = std::move(inherited);
    }
  }

  YamlDocument document_;
  yaml_reader::Budget budget_;
};

bool isPlain(const std::string& text) {
  constexpr std::array<std::string_view, 3> kOtherWords{"null", "Null", "NULL"};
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

// A reader looks ahead only 1,024 characters for the colon, so a long key is marked with a question mark.
std::string keyText(const std::string& key, const std::string& indent) {
  const std::string text = scalarText(key);
  return text.size() < 1000 ? text : fmt::format("? {}\n{}", text, indent);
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
      text += keyText(key, indent) + (item.is_structured() && !item.empty() ? ":\n" + inner : ": ");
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
  const auto source = yaml_reader::prepareSource(std::move(text));
  if (!source) return fail(source.error());
  try {
    Converter converter;
    std::vector<YamlDocument> documents;
    yaml_reader::forEachDocument(*source,
                                 [&](const Node& root) { documents.push_back(converter.convert(root)); });
    return documents;
  } catch (const YAML::Exception& error) {
    const char* hint = source->find("\n\t") != std::string::npos ? "; indent with spaces, not tabs" : "";
    if (source->find("\xC2\xA0") != std::string::npos)
      hint = "; the file has non-breaking spaces, which YAML does not count as spaces";
    return fail(fmt::format("line {}: {}{}", error.mark.line + 1, error.msg, hint));
  }
}

std::string dumpYaml(const Json& value) { return blockText(value, ""); }

}  // namespace trimtab
