#include "sandbox/google_api.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "base/text.h"
#include "net/encoding.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

constexpr Duration kOperationDelay = 300ms;
constexpr Duration kStockoutPatience = 3s;  // GKE is reported to take about 35 minutes

net::Response ok(const Json& body) { return {200, {{"content-type", "application/json"}}, dumpJson(body)}; }

net::Response error(int code, const char* status, const std::string& message,
                    const Json& details = Json::array()) {
  net::Response response =
      ok({{"error", {{"code", code}, {"status", status}, {"message", message}, {"details", details}}}});
  response.status = code;
  return response;
}

net::Response notFound(const net::Request& request) {
  return error(404, "NOT_FOUND", fmt::format("Not found: {} {}", request.method, request.target));
}

std::string zoneUrl() {
  return fmt::format("https://www.googleapis.com/compute/v1/projects/{}/zones/{}", kProject, kZone);
}
std::string groupName(const NodePool& pool) { return fmt::format("gke-sandbox-{}-grp", pool.name); }

std::size_t numberOf(const std::string& operation) {
  return static_cast<std::size_t>(std::max(0.0, parseQuantity(split(operation, '-').back()).value_or(0)));
}

// Google leaves false and zero fields out.
Json describePool(const NodePool& pool, bool resizing) {
  Json body = {{"name", pool.name},
               {"status", resizing ? "RECONCILING" : "RUNNING"},
               {"locations", Json::array({kZone})},
               {"instanceGroupUrls", Json::array({zoneUrl() + "/instanceGroupManagers/" + groupName(pool)})},
               {"config", {{"machineType", pool.machineType}}},
               {"autoscaling", Json::object()}};
  if (pool.spot) body["config"]["spot"] = true;
  if (pool.sliceHosts > 0) body["placementPolicy"] = {{"type", "COMPACT"}, {"tpuTopology", pool.topology}};
  if (pool.autoscaled) body["autoscaling"] = {{"enabled", true}, {"maxNodeCount", pool.maxNodes}};
  if (!pool.isTpu()) {
    body["config"]["accelerators"] = Json::array(
        {{{"acceleratorType", pool.accelerator}, {"acceleratorCount", std::to_string(pool.chips)}}});
  }
  return body;
}

Json describeInstances(const NodePool& pool) {
  const std::map<State, std::pair<const char*, const char*>> actionAndStatus{
      {State::Requested, {"CREATING", nullptr}},
      {State::Booting, {"CREATING", "STAGING"}},
      {State::Running, {"NONE", "RUNNING"}},
      {State::Preempted, {"RECREATING", "STOPPING"}},
      {State::Deleting, {"DELETING", "STOPPING"}}};
  Json body = Json::object();
  for (const Instance& instance : pool.instances) {
    const auto [action, status] = actionAndStatus.at(instance.state);
    Json item = {{"name", instance.name},
                 {"instance", zoneUrl() + "/instances/" + instance.name},
                 {"currentAction", action}};
    if (status != nullptr) item.update({{"instanceStatus", status}, {"id", std::to_string(instance.id)}});
    if (instance.outOfStock) {
      item["lastAttempt"]["errors"]["errors"] =
          Json::array({{{"code", "ZONE_RESOURCE_POOL_EXHAUSTED"},
                        {"message", fmt::format("zone {} has too few resources for the request", kZone)}}});
    }
    body["managedInstances"].push_back(std::move(item));
  }
  return body;
}

}  // namespace

net::Response GoogleApi::answer(const net::Request& request, Time now) {
  if (down_) return error(503, "UNAVAILABLE", "The service is currently unavailable.");
  if (valueOf(request.headers, "authorization") != "Bearer " + token_) {
    return error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.");
  }
  const std::string path = split(request.target, '?').front();
  const std::string location = fmt::format("/v1/projects/{}/locations/{}/", kProject, kRegion);
  const std::string zone = fmt::format("/compute/v1/projects/{}/zones/{}/", kProject, kZone);
  if (path.starts_with(location)) return container(request, split(path.substr(location.size()), '/'), now);
  if (path.starts_with(zone)) return compute(request, split(path.substr(zone.size()), '/'), now);
  return notFound(request);
}

net::Response GoogleApi::container(const net::Request& request, const std::vector<std::string>& path,
                                   Time now) {
  if (path.size() == 2 && path[0] == "operations" && numberOf(path[1]) - 1 < resizings_.size())
    return containerOperation(numberOf(path[1]));
  if (path.size() != 4 || path[0] != "clusters" || path[1] != "sandbox" || path[2] != "nodePools")
    return notFound(request);
  const auto nameAndVerb = split(path[3], ':');
  NodePool* pool = fleet_.find(nameAndVerb.front());
  if (pool == nullptr) return notFound(request);
  if (request.method == "GET" && nameAndVerb.size() == 1)
    return ok(describePool(*pool, isResizing(pool->name)));
  if (request.method == "POST" && nameAndVerb.back() == "setSize") return setSize(*pool, request, now);
  return notFound(request);
}

net::Response GoogleApi::setSize(NodePool& pool, const net::Request& request, Time now) {
  const auto size = static_cast<int>(integerAt(parseJson(request.body).value_or(Json()), {"nodeCount"}));
  if (isResizing(pool.name)) {
    return error(400, "FAILED_PRECONDITION", "Cluster is running incompatible operation.",
                 Json::array({{{"@type", "type.googleapis.com/google.rpc.ErrorInfo"},
                               {"reason", "CLUSTER_ALREADY_HAS_OPERATION"}}}));
  }
  if (size < 0 || (pool.sliceHosts > 0 && size != 0 && size != pool.sliceHosts)) {
    return error(400, "INVALID_ARGUMENT", fmt::format("Node pool {} cannot have {} nodes.", pool.name, size));
  }
  resizings_.push_back({pool.name, size, now + kOperationDelay});
  return containerOperation(resizings_.size());
}

net::Response GoogleApi::containerOperation(std::size_t number) const {
  const Resizing& resizing = resizings_[number - 1];
  Json body = {{"name", fmt::format("operation-{}", number)},
               {"operationType", "SET_NODE_POOL_SIZE"},
               {"status", resizing.done ? "DONE" : "RUNNING"},
               {"targetLink",
                fmt::format("https://container.googleapis.com/v1/{}/nodePools/{}", kCluster, resizing.pool)}};
  if (resizing.stockedOut)
    body["error"] = {{"code", 8},
                     {"message", "[GCE_STOCKOUT]: the zone has too few resources for the request"}};
  return ok(body);
}

bool GoogleApi::isResizing(const std::string& pool) const {
  return std::ranges::any_of(resizings_,
                             [&](const Resizing& each) { return each.pool == pool && !each.done; });
}

void GoogleApi::tick(Time now) {
  for (Resizing& resizing : resizings_) {
    if (resizing.done || now < resizing.startAt) continue;
    NodePool& pool = *fleet_.find(resizing.pool);
    if (!std::exchange(resizing.started, true)) fleet_.resize(pool, resizing.size, now);
    resizing.stockedOut = now >= resizing.startAt + kStockoutPatience && resizing.size > 0 &&
                          std::ranges::any_of(pool.instances, &Instance::outOfStock);
    resizing.done = resizing.stockedOut || std::ranges::all_of(pool.instances, [](const Instance& each) {
                      return each.state == State::Running;
                    });
  }
}

// A Compute operation is done once the change is scheduled, before any VM exists or is gone.
net::Response GoogleApi::computeOperation(std::size_t number, const char* status) const {
  return ok({{"kind", "compute#operation"},
             {"name", fmt::format("operation-{}", number)},
             {"zone", zoneUrl()},
             {"status", status}});
}

net::Response GoogleApi::compute(const net::Request& request, const std::vector<std::string>& path,
                                 Time now) {
  if (path.size() == 2 && path[0] == "operations" && numberOf(path[1]) - 1 < computeOperations_)
    return computeOperation(numberOf(path[1]), "DONE");
  if (path.size() < 2 || path.size() > 3 || path[0] != "instanceGroupManagers") return notFound(request);
  const auto entry = std::ranges::find_if(
      fleet_.pools(), [&](const auto& each) { return groupName(each.second) == path[1]; });
  if (entry == fleet_.pools().end()) return notFound(request);
  NodePool& pool = entry->second;

  const std::string call = request.method + (path.size() == 3 ? " " + path[2] : "");
  if (call == "GET")
    return ok({{"kind", "compute#instanceGroupManager"},
               {"name", path[1]},
               {"zone", zoneUrl()},
               {"targetSize", pool.targetSize()}});
  if (call == "POST listManagedInstances") return ok(describeInstances(pool));
  if (call == "POST deleteInstances") return deleteInstances(pool, request);
  if (call != "POST resize") return notFound(request);
  const auto size = parseQuantity(net::parameter(request.target, "size"));
  if (!size || *size < 0 || *size > 1000)
    return error(400, "INVALID_ARGUMENT", "Invalid value for field 'size'.");
  fleet_.resize(pool, static_cast<int>(*size), now);
  return computeOperation(++computeOperations_, "RUNNING");
}

net::Response GoogleApi::deleteInstances(NodePool& pool, const net::Request& request) {
  const Json body = parseJson(request.body).value_or(Json());
  std::vector<Instance*> doomed;
  for (const Json& url : itemsAt(body, {"instances"})) {
    const auto instance = std::ranges::find_if(pool.instances, [&](const Instance& each) {
      return each.state != State::Deleting &&
             textAt(url, {}).ends_with(fmt::format("zones/{}/instances/{}", kZone, each.name));
    });
    if (instance != pool.instances.end()) {
      doomed.push_back(&*instance);
    } else if (!flagAt(body, {"skipInstancesOnValidationError"})) {
      return error(400, "INVALID_ARGUMENT",
                   fmt::format("Instance {} is not a member of the group.", dumpJson(url)));
    }
  }
  for (Instance* instance : doomed) instance->state = State::Deleting;
  return computeOperation(++computeOperations_, "RUNNING");
}

}  // namespace trimtab::sandbox
