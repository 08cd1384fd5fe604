#include "controllers/profile_store.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace trimtab::controllers {
namespace {

constexpr const char* kProfileHistoryLabel = "trimtab.dev/lessons";

}  // namespace

std::string profileHistoryPath(const std::string& ownNamespace) {
  return kube::withParameter(kube::pathOf("v1", "configmaps", ownNamespace), "labelSelector",
                             kProfileHistoryLabel);
}

core::StoredProfileHistory parseStoredProfileHistory(const Json& configMap) {
  return {textAt(configMap, {"data", "key"}),
          api::parseProfileHistory(parseJson(textAt(configMap, {"data", "lessons"})).value_or(Json()))};
}

Result<> storeProfileHistory(kube::Client& client, const std::string& ownNamespace, const std::string& key,
                             const api::ProfileHistory& profileHistory) {
  const std::string ns = split(key, '/').front();
  const std::string name = "lessons-" + ns + "-" + stableHash(key);
  const Json configMap = {{"metadata", {{"name", name}, {"labels", {{kProfileHistoryLabel, ns}}}}},
                          {"data", {{"key", key}, {"lessons", dumpJson(api::toJson(profileHistory))}}}};
  const auto replaced = client.replace(kube::pathOf("v1", "configmaps", ownNamespace, name), configMap);
  return outcomeOf(replaced.failedWith(404)
                       ? client.create(kube::pathOf("v1", "configmaps", ownNamespace), configMap)
                       : replaced);
}

}  // namespace trimtab::controllers
