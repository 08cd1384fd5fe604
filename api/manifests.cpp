#include "api/manifests.h"

#include <fmt/core.h>

#include "api/schema.h"
#include "api/training_budget.h"
#include "base/text.h"
#include "base/yaml.h"

namespace trimtab::api {
namespace {

template <class Resource>
Result<std::vector<Resource>> readAll(const std::string& text, const std::string& fileName,
                                      Resource (*parse)(const Json&)) {
  const auto documents = parseYaml(text);
  if (!documents) return fail(fileName, documents.error());

  std::vector<Resource> resources;
  std::vector<std::string> mistakes;
  const auto read = [&](const YamlDocument& document, const Json& object, const std::string& prefix) {
    const std::string kind = textAt(object, {"kind"});
    const bool ours =
        kind == TrainingJob::kKind || kind == AcceleratorPool::kKind || kind == TrainingBudget::kKind;
    std::vector<FieldError> errors;
    if (kind.empty() || (!ours && textAt(object, {"apiVersion"}).starts_with("trimtab.dev/"))) {
      errors.push_back({"kind", fmt::format("must be {}", Resource::kKind)});
    } else if (kind == Resource::kKind) {
      errors = checkSchema(kind, object);
      if (errors.empty()) errors = resources.emplace_back(parse(object)).errors;
    }
    for (const auto& [path, message] : errors) {
      mistakes.push_back(
          fmt::format("{}:{}: {}: {}", fileName, document.lineOf(prefix + path), path, message));
    }
  };

  for (const YamlDocument& document : *documents) {
    if (!textAt(document.value, {"kind"}).ends_with("List")) {
      read(document, document.value, "");
      continue;
    }
    int index = 0;
    for (const Json& item : itemsAt(document.value, {"items"}))
      read(document, item, fmt::format("items[{}].", index++));
  }
  if (!mistakes.empty()) return fail(join(mistakes, "\n"));
  if (resources.empty())
    return fail(fmt::format("{}: holds no document of kind {}", fileName, Resource::kKind));
  return resources;
}

}  // namespace

Result<std::vector<TrainingJob>> readTrainingJobs(const std::string& text, const std::string& fileName) {
  return readAll(text, fileName, parseTrainingJob);
}

Result<std::vector<AcceleratorPool>> readAcceleratorPools(const std::string& text,
                                                          const std::string& fileName) {
  return readAll(text, fileName, parseAcceleratorPool);
}

}  // namespace trimtab::api
