#include "sandbox/google_replies.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "clients/http/encoding.h"
#include "sandbox/layout.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

bool hasType(const Json& value, const std::string& type) {
  if (type == "strings") return value.is_array() && std::ranges::all_of(itemsAt(value, {}), &Json::is_string);
  if (type == "int32") return value.is_number_integer() && value >= INT32_MIN && value <= INT32_MAX;
  return type == "bool" ? value.is_boolean() : type == "string" && value.is_string();
}

Json describeInstance(const Instance& instance) {
  const std::map<State, std::pair<const char*, const char*>> actionAndStatus{
      {State::Requested, {"CREATING", nullptr}},
      {State::Booting, {"CREATING", "STAGING"}},
      {State::Running, {"NONE", "RUNNING"}},
      {State::Preempted, {"RECREATING", "STOPPING"}},
      {State::Deleting, {"DELETING", "STOPPING"}}};
  const auto [action, status] = actionAndStatus.at(instance.state);
  Json item = {{"name", instance.name},
               {"instance", zoneUrl(instance.zone) + "/instances/" + instance.name},
               {"currentAction", action}};
  if (status != nullptr) item.update({{"instanceStatus", status}, {"id", std::to_string(instance.id)}});
  if (instance.failed()) {
    const std::string message =
        instance.error == "QUOTA_EXCEEDED"
            ? fmt::format("the accelerator quota in {} is used up", kRegion)
            : fmt::format("zone {} has too few resources for the request", instance.zone);
    item["lastAttempt"]["errors"]["errors"] = Json::array({{{"code", instance.error}, {"message", message}}});
  }
  return item;
}

}  // namespace

http::Response ok(const Json& body) { return {200, {{"content-type", "application/json"}}, dumpJson(body)}; }

http::Response error(int code, const char* status, const std::string& message, const Json& details) {
  http::Response response =
      ok({{"error", {{"code", code}, {"status", status}, {"message", message}, {"details", details}}}});
  response.status = code;
  return response;
}

http::Response notFound(const http::Request& request) {
  return error(404, "NOT_FOUND", fmt::format("Not found: {} {}", request.method, request.target));
}

std::optional<http::Response> checkBody(const http::Request& request, const Labels& types) {
  const Json body = parseJson(request.body).value_or(Json());
  if (!body.is_object()) return error(400, "INVALID_ARGUMENT", "Invalid JSON payload received.");
  for (const auto& [name, value] : body.items()) {
    if (!hasType(value, valueOf(types, name)))
      return error(400, "INVALID_ARGUMENT",
                   fmt::format("Invalid JSON payload received. Unknown or mistyped field \"{}\".", name));
  }
  return std::nullopt;
}

http::Response adviseOnCapacity(const http::Request& request) {
  const Json body = parseJson(request.body).value_or(Json());
  if (textAt(body, {"instanceProperties", "scheduling", "provisioningModel"}) != "SPOT" ||
      integerAt(body, {"size"}) < 1 ||
      jsonAt(body, {"instanceFlexibilityPolicy", "instanceSelections"}).empty())
    return error(400, "INVALID_ARGUMENT", "Invalid value for field 'resource'.");
  const Json scores = {{"obtainability", 0.7}, {"estimatedUptime", "600s"}};
  return ok({{"recommendations", Json::array({Json{{"scores", scores}}})}});
}

std::string zoneUrl(const std::string& zone) {
  return fmt::format("https://www.googleapis.com/compute/v1/projects/{}/zones/{}", kProject, zone);
}

std::string groupName(const NodePool& pool) { return fmt::format("gke-sandbox-{}-grp", pool.name); }

Json describePool(const NodePool& pool, bool reconciling) {
  Json body = {{"name", pool.name},
               {"status", reconciling ? "RECONCILING" : "RUNNING"},
               {"locations", pool.zones},
               {"config", {{"machineType", pool.machineType}}},
               {"autoscaling", Json::object()}};
  for (const std::string& zone : pool.zones)
    body["instanceGroupUrls"].push_back(zoneUrl(zone) + "/instanceGroupManagers/" + groupName(pool));
  if (pool.spot) body["config"][pool.preemptible ? "preemptible" : "spot"] = true;
  if (pool.sliceHosts > 0) body["placementPolicy"] = {{"type", "COMPACT"}, {"tpuTopology", pool.topology}};
  if (pool.autoscaled)
    body["autoscaling"] = {{"enabled", true},
                           {pool.zones.size() > 1 ? "totalMaxNodeCount" : "maxNodeCount", pool.maxNodes}};
  if (pool.autoscaled && pool.maxNodesPerZone)
    body["autoscaling"] = {{"enabled", true}, {"maxNodeCount", *pool.maxNodesPerZone}};
  if (pool.flexStart) body["config"]["flexStart"] = true;
  if (pool.queued) body["queuedProvisioning"] = {{"enabled", true}};
  if (pool.runLimit) body["config"]["maxRunDuration"] = fmt::format("{:.0f}s", inSeconds(*pool.runLimit));
  if (constexpr const char* kClass = "cloud.google.com/compute-class"; pool.labels.contains(kClass))
    body["config"]["labels"] = {{kClass, pool.labels.at(kClass)}};
  if (!pool.isTpu() && !pool.isCpu()) {
    body["config"]["accelerators"] = Json::array(
        {{{"acceleratorType", pool.accelerator}, {"acceleratorCount", std::to_string(pool.chips)}}});
  }
  const Labels effects{
      {"NoSchedule", "NO_SCHEDULE"}, {"PreferNoSchedule", "PREFER_NO_SCHEDULE"}, {"NoExecute", "NO_EXECUTE"}};
  for (Json taint : pool.taints()) {
    taint["effect"] = valueOf(effects, textAt(taint, {"effect"}));
    body["config"]["taints"].push_back(std::move(taint));
  }
  return body;
}

Json describeInstances(const NodePool& pool, const std::string& zone, const http::Request& request) {
  const auto number = [&](const char* name, double fallback) {
    return static_cast<int>(
        std::clamp(parseQuantity(http::parameter(request.target, name)).value_or(fallback), 0.0, 1e6));
  };
  const int first = number("pageToken", 0);
  const int end = first + std::max(1, number("maxResults", 500));
  Json body = Json::object();
  int index = 0;
  for (const Instance& instance : pool.instances) {
    if (instance.zone != zone) continue;
    if (index >= first && index < end) body["managedInstances"].push_back(describeInstance(instance));
    ++index;
  }
  if (index > end) body["nextPageToken"] = std::to_string(end);
  return body;
}

}  // namespace trimtab::sandbox
