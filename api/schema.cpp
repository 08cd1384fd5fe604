#include "api/schema.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "api/training_budget.h"
#include "api/training_job.h"
#include "base/text.h"
#include "base/yaml.h"

namespace trimtab::api {
namespace {

constexpr const char* kJobCrd =
#include "api/trainingjobs.inc"
    ;
constexpr const char* kPoolCrd =
#include "api/acceleratorpools.inc"
    ;

constexpr const char* kBudgetCrd =
#include "api/trainingbudgets.inc"
    ;

Json schemaIn(const char* crd) {
  return parseYaml(crd).value().at(0).value.at("/spec/versions/0/schema/openAPIV3Schema"_json_pointer);
}

const Json& schemaOf(std::string_view kind) {
  static const Json kJobSchema = schemaIn(kJobCrd);
  static const Json kPoolSchema = schemaIn(kPoolCrd);
  if (kind == TrainingBudget::kKind) {
    static const Json kBudgetSchema = schemaIn(kBudgetCrd);
    return kBudgetSchema;
  }
  return kind == TrainingJob::kKind ? kJobSchema : kPoolSchema;
}

void findMissing(const Json& ours, const Json& theirs, const std::string& path,
                 std::vector<std::string>& missing) {
  if (theirs.is_null()) return missing.push_back(path.substr(1));
  if (ours.contains("items")) findMissing(ours["items"], jsonAt(theirs, {"items"}), path, missing);
  for (const auto& [key, field] : jsonAt(ours, {"properties"}).items())
    findMissing(field, jsonAt(theirs, {"properties", key.c_str()}), fmt::format("{}.{}", path, key), missing);
}

std::size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replace =
          diagonal + (std::tolower(character) == std::tolower(to[column - 1]) ? 0 : 1);
      diagonal = std::exchange(row[column], std::min({replace, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

std::string unknownField(const std::string& key, const Json& properties) {
  std::vector<std::string> known;
  for (const auto& property : properties.items()) known.push_back(property.key());
  if (known.empty()) return "unknown field; there are none here, so write {}";
  const auto nearest =
      std::ranges::min(known, {}, [&](const std::string& name) { return editDistance(key, name); });
  if (editDistance(key, nearest) <= 2) return fmt::format("unknown field; did you mean \"{}\"?", nearest);
  return fmt::format("unknown field; the fields here are {}", join(known, ", "));
}

// What the value should have been, or empty if it has the schema's type.
std::string_view wrongType(const Json& value, const std::string& type) {
  if (type == "object" && !value.is_object()) return "a mapping of fields";
  if (type == "array" && !value.is_array()) return "a list, like [a, b]";
  if (type == "string" && !value.is_string()) return "text (quote it, or add its unit)";
  if (type == "integer" && !value.is_number_integer()) return "a whole number, without quotes";
  if (type == "number" && !value.is_number()) return "a number, without quotes or a unit";
  if (type == "boolean" && !value.is_boolean()) return "true or false";
  return {};
}

class Checker {
 public:
  std::vector<FieldError> errors;

  void check(const Json& value, const Json& schema, const std::string& path) {
    if (const auto wanted = wrongType(value, textAt(schema, {"type"})); !wanted.empty()) {
      errors.push_back({path, fmt::format("must be {}, not {}", wanted, shorten(dumpJson(value), 40))});
    } else if (value.is_object()) {
      checkFields(value, schema, path);
    } else if (value.is_array()) {
      checkRange(value.size(), schema, "minItems", "maxItems", path, "must have at {} {} items");
      for (std::size_t index = 0; index < value.size(); ++index) {
        check(value[index], jsonAt(schema, {"items"}), fmt::format("{}[{}]", path, index));
      }
    } else if (value.is_string()) {
      checkRange(value.get<std::string>().size(), schema, "minLength", "maxLength", path,
                 "must have at {} {} characters");
      checkChoice(value, itemsAt(schema, {"enum"}), path);
    } else if (value.is_number()) {
      checkRange(value, schema, "minimum", "maximum", path, "must be at {} {}");
    }
  }

 private:
  void checkFields(const Json& object, const Json& schema, const std::string& path) {
    const auto pathOf = [&](const std::string& key) { return path.empty() ? key : path + "." + key; };
    const Json& properties = jsonAt(schema, {"properties"});
    const bool takesAnyKey = properties.is_null() ? integerAt(schema, {"maxProperties"}, 1) > 0
                                                  : flagAt(schema, {"x-kubernetes-preserve-unknown-fields"});
    for (const auto& [key, value] : object.items()) {
      if (value.is_null()) continue;
      if (properties.contains(key)) {
        check(value, properties[key], pathOf(key));
      } else if (takesAnyKey) {
        check(value, jsonAt(schema, {"additionalProperties"}), pathOf(key));
      } else {
        errors.push_back({pathOf(key), unknownField(key, properties)});
      }
    }
    for (const Json& required : itemsAt(schema, {"required"})) {
      const auto key = required.get<std::string>();
      if (jsonAt(object, {key.c_str()}).is_null()) errors.push_back({pathOf(key), "is required"});
    }
  }

  void checkRange(const Json& amount, const Json& schema, const char* low, const char* high,
                  const std::string& path, std::string_view message) {
    if (schema.contains(low) && amount < schema[low]) {
      errors.push_back({path, fmt::format(fmt::runtime(message), "least", dumpJson(schema[low]))});
    } else if (schema.contains(high) && amount > schema[high]) {
      errors.push_back({path, fmt::format(fmt::runtime(message), "most", dumpJson(schema[high]))});
    }
  }

  void checkChoice(const Json& value, std::span<const Json> choices, const std::string& path) {
    if (choices.empty() || std::ranges::count(choices, value) > 0) return;
    const std::vector<std::string> names(choices.begin(), choices.end());
    errors.push_back({path, fmt::format("must be one of {}, not {}", join(names, ", "), dumpJson(value))});
  }
};

}  // namespace

std::vector<FieldError> checkAgainst(const Json& schema, const Json& value) {
  Checker checker;
  checker.check(value, schema, "");
  return checker.errors;
}

std::vector<FieldError> checkSchema(std::string_view kind, const Json& object) {
  auto errors = checkAgainst(schemaOf(kind), object);
  if (textAt(object, {"metadata", "name"}).empty() && textAt(object, {"metadata", "generateName"}).empty()) {
    errors.push_back({"metadata.name", "is required, as text"});
  }
  if (textAt(object, {"apiVersion"}) != kApiVersion) {
    errors.push_back({"apiVersion", fmt::format("must be {}", kApiVersion)});
  }
  return errors;
}

std::vector<std::string> fieldsMissingFrom(const Json& crd, std::string_view kind) {
  const Json& version = findItem(itemsAt(crd, {"spec", "versions"}), "name", split(kApiVersion, '/').back());
  if (version.is_null()) return {kApiVersion};
  std::vector<std::string> missing;
  findMissing(schemaOf(kind), jsonAt(version, {"schema", "openAPIV3Schema"}), "", missing);
  return missing;
}

}  // namespace trimtab::api
