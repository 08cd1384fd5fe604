#include "controllers/lessons.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::controllers {
namespace {

constexpr const char* kLessonsLabel = "trimtab.dev/lessons";

}  // namespace

std::string lessonsPath(const std::string& ownNamespace) {
  return kube::withParameter(kube::pathOf("v1", "configmaps", ownNamespace), "labelSelector", kLessonsLabel);
}

lifecycle::StoredLessons parseStoredLessons(const Json& configMap) {
  return {textAt(configMap, {"data", "key"}),
          api::parseLessons(parseJson(textAt(configMap, {"data", "lessons"})).value_or(Json()))};
}

Result<> storeLessons(kube::Client& client, const std::string& ownNamespace, const std::string& key,
                      const api::Lessons& lessons) {
  const std::string space = split(key, '/').front();
  const std::string name = "lessons-" + space + "-" + stableHash(key);
  const Json configMap = {{"metadata", {{"name", name}, {"labels", {{kLessonsLabel, space}}}}},
                          {"data", {{"key", key}, {"lessons", dumpJson(api::toJson(lessons))}}}};
  const auto replaced = client.replace(kube::pathOf("v1", "configmaps", ownNamespace, name), configMap);
  return outcomeOf(replaced.failedWith(404)
                       ? client.create(kube::pathOf("v1", "configmaps", ownNamespace), configMap)
                       : replaced);
}

}  // namespace trimtab::controllers
