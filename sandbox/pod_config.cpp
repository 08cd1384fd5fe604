#include "sandbox/pod_config.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "clients/http/encoding.h"
#include "clients/kube/client.h"

namespace trimtab::sandbox {

Result<Labels> PodConfig::dataOf(bool secret, const Json& reference) const {
  const std::string name = textAt(reference, {reference.contains("secretName") ? "secretName" : "name"});
  const auto object = lookup_(kube::pathOf("v1", secret ? "secrets" : "configmaps", ns_, name));
  if (object.failedWith(404) && flagAt(reference, {"optional"})) return Labels();
  if (object.failedWith(404))
    return fail(fmt::format("{} \"{}\" not found", secret ? "secret" : "configmap", name));
  if (!object) return fail(object.error());
  Labels data = labelsAt(*object, {"data"});
  for (auto& [key, value] : data) {
    if (secret) value = http::decodeBase64(value).value_or("");
  }
  return data;
}

Result<Labels> PodConfig::filesOf(const Json& volume) const {
  if (volume.contains("secret")) return dataOf(true, volume["secret"]);
  if (volume.contains("configMap")) return dataOf(false, volume["configMap"]);
  return Labels();
}

Result<Labels> PodConfig::variablesOf(const Json& source) const {
  const bool secret = source.contains("secretRef");
  const auto data = dataOf(secret, jsonAt(source, {secret ? "secretRef" : "configMapRef"}));
  if (!data) return fail(data.error());
  Labels variables;
  for (const auto& [key, value] : *data) variables[textAt(source, {"prefix"}) + key] = value;
  return variables;
}

Result<std::optional<std::string>> PodConfig::valueOf(const Json& valueFrom) const {
  const bool secret = valueFrom.contains("secretKeyRef");
  const Json& reference = jsonAt(valueFrom, {secret ? "secretKeyRef" : "configMapKeyRef"});
  if (reference.is_null()) return fail("the sandbox does not support this kind of valueFrom");
  const auto data = dataOf(secret, reference);
  if (!data) return fail(data.error());
  const std::string key = textAt(reference, {"key"});
  if (data->contains(key)) return data->at(key);
  if (flagAt(reference, {"optional"})) return std::nullopt;
  return fail(fmt::format("couldn't find key {} in {} {}/{}", key, secret ? "Secret" : "ConfigMap", ns_,
                          textAt(reference, {"name"})));
}

}  // namespace trimtab::sandbox
