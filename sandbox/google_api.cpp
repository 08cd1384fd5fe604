#include "sandbox/google_api.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "clients/http/encoding.h"
#include "sandbox/google_replies.h"

namespace trimtab::sandbox {
namespace {

using State = Instance::State;

constexpr Duration kOperationDelay = 300ms;
constexpr Duration kStockoutTimeout = 3s;  // GKE is reported to take about 35 minutes
constexpr Duration kTokenLife = 20s;       // an hour on GKE

std::size_t numberOf(const std::string& operation) {
  return static_cast<std::size_t>(std::max(0.0, parseQuantity(split(operation, '-').back()).value_or(0)));
}

// A Compute operation is done once the change is scheduled, before any VM exists or is gone.
http::Response computeOperation(const std::string& zone, std::size_t number, const char* status) {
  return ok({{"kind", "compute#operation"},
             {"name", fmt::format("operation-{}", number)},
             {"zone", zoneUrl(zone)},
             {"status", status}});
}

}  // namespace

http::Response GoogleApi::answer(const http::Request& request, Time now) {
  const std::string path = split(request.target, '?').front();
  if (path.starts_with("/computeMetadata/")) return issueToken(request, now);
  if (down_) return error(503, "UNAVAILABLE", "The service is currently unavailable.");
  const std::string credentials = valueOf(request.headers, "authorization");
  const std::string issued = "Bearer " + token_ + "-";
  const bool isCurrent =
      credentials.starts_with(issued) && now < parseTime(credentials.substr(issued.size())).value_or(now);
  if (credentials != "Bearer " + token_ && !isCurrent)
    return error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.");

  const std::string location = fmt::format("/v1/projects/{}/locations/{}/", kProject, kRegion);
  const std::string zones = fmt::format("/compute/v1/projects/{}/zones/", kProject);
  if (path.starts_with(location)) return container(request, split(path.substr(location.size()), '/'), now);
  if (path.starts_with(zones)) return compute(request, split(path.substr(zones.size()), '/'), now);
  if (request.method == "POST" &&
      path == fmt::format("/compute/beta/projects/{}/regions/{}/advice/capacity", kProject, kRegion))
    return adviseOnCapacity(request);
  return notFound(request);
}

http::Response GoogleApi::issueToken(const http::Request& request, Time now) {
  if (valueOf(request.headers, "metadata-flavor") != "Google")
    return {.status = 403, .body = "Missing Metadata-Flavor:Google header"};
  if (request.target != "/computeMetadata/v1/instance/service-accounts/default/token")
    return notFound(request);
  // A token holds its own end, so that a member's stand-in accepts those of its home.
  const std::string token = fmt::format("{}-{}", token_, formatTime(now + kTokenLife));
  return ok({{"access_token", token}, {"expires_in", kTokenLife / 1s}, {"token_type", "Bearer"}});
}

http::Response GoogleApi::container(const http::Request& request, const std::vector<std::string>& path,
                                    Time now) {
  const bool reads = request.method == "GET";
  if (reads && path == std::vector<std::string>{"operations"}) {
    Json body = Json::object();
    for (std::size_t number = 1; number <= operations_.size(); ++number)
      body["operations"].push_back(containerOperation(number));
    return ok(body);
  }
  if (reads && path.size() == 2 && path[0] == "operations" && numberOf(path[1]) - 1 < operations_.size())
    return ok(containerOperation(numberOf(path[1])));
  if (path.size() < 3 || path.size() > 4 || path[0] != "clusters" || path[1] != "sandbox" ||
      path[2] != "nodePools")
    return notFound(request);
  if (path.size() == 3) {
    Json body = Json::object();
    for (const auto& [name, pool] : fleet_.pools()) {
      if (pool.labels.contains("cloud.google.com/gke-nodepool"))
        body["nodePools"].push_back(describePool(pool, isBusy(name)));
    }
    return reads ? ok(body) : notFound(request);
  }
  const auto nameAndVerb = split(path[3], ':');
  NodePool* pool = fleet_.find(nameAndVerb.front());
  if (pool == nullptr) return notFound(request);
  if (reads && nameAndVerb.size() == 1) return ok(describePool(*pool, isBusy(pool->name)));
  if (request.method == "POST" && nameAndVerb.back() == "setSize") return setSize(*pool, request, now);
  return notFound(request);
}

http::Response GoogleApi::setSize(NodePool& pool, const http::Request& request, Time now) {
  if (auto refusal = checkBody(request, {{"nodeCount", "int32"},
                                         {"name", "string"},
                                         {"projectId", "string"},
                                         {"zone", "string"},
                                         {"clusterId", "string"},
                                         {"nodePoolId", "string"}}))
    return *refusal;
  const auto size = static_cast<int>(integerAt(*parseJson(request.body), {"nodeCount"}));
  if (isBusy(pool.name) || upgrading_) {
    return error(400, "FAILED_PRECONDITION", "Cluster is running incompatible operation.",
                 Json::array({{{"@type", "type.googleapis.com/google.rpc.ErrorInfo"},
                               {"reason", "CLUSTER_ALREADY_HAS_OPERATION"}}}));
  }
  if (size < 0 || (pool.sliceHosts > 0 && size != 0 && size != pool.sliceHosts))
    return error(400, "INVALID_ARGUMENT", fmt::format("Node pool {} cannot have {} nodes.", pool.name, size));
  operations_.push_back({pool.name, size, now + kOperationDelay});
  return ok(containerOperation(operations_.size()));
}

Json GoogleApi::containerOperation(std::size_t number) const {
  const Resizing& resizing = operations_[number - 1];
  const char* unfinished = resizing.started ? "RUNNING" : "PENDING";
  Json body = {{"name", fmt::format("operation-{}", number)},
               {"operationType", "SET_NODE_POOL_SIZE"},
               {"status", resizing.done ? "DONE" : unfinished},
               {"targetLink",
                fmt::format("https://container.googleapis.com/v1/{}/nodePools/{}", kCluster, resizing.pool)}};
  if (!resizing.error.empty()) {
    body["error"] = {{"code", 8},
                     {"message", resizing.error == "QUOTA_EXCEEDED"
                                     ? "[GCE_QUOTA_EXCEEDED]: the accelerator quota is used up"
                                     : "[GCE_STOCKOUT]: the zone has too few resources for the request"}};
  }
  return body;
}

bool GoogleApi::isBusy(const std::string& pool) const {
  return std::ranges::any_of(operations_,
                             [&](const Resizing& each) { return each.pool == pool && !each.done; });
}

void GoogleApi::tick(Time now) {
  for (Resizing& resizing : operations_) {
    if (resizing.done || now < resizing.startAt) continue;
    if (slow_ && !resizing.started) {
      resizing.startAt = now;
      continue;
    }
    NodePool& pool = *fleet_.find(resizing.pool);
    if (!std::exchange(resizing.started, true)) {
      for (const std::string& zone : pool.zones) fleet_.resize(pool, zone, resizing.size, now);
    }
    const auto failed = std::ranges::find_if(pool.instances, &Instance::failed);
    if (now >= resizing.startAt + kStockoutTimeout && resizing.size > 0 && failed != pool.instances.end())
      resizing.error = failed->error;
    resizing.done = !resizing.error.empty() || std::ranges::all_of(pool.instances, [](const Instance& each) {
      return each.state == State::Running;
    });
  }
}

http::Response GoogleApi::compute(const http::Request& request, const std::vector<std::string>& path,
                                  Time now) {
  const std::string& zone = path.front();
  if (path.size() == 3 && path[1] == "operations" && numberOf(path[2]) - 1 < computeOperations_)
    return computeOperation(zone, numberOf(path[2]), "DONE");
  if (path.size() < 3 || path.size() > 4 || path[1] != "instanceGroupManagers") return notFound(request);
  const auto entry = std::ranges::find_if(fleet_.pools(), [&](const auto& each) {
    return groupName(each.second) == path[2] && std::ranges::count(each.second.zones, zone) > 0;
  });
  if (entry == fleet_.pools().end()) return notFound(request);

  NodePool& pool = entry->second;
  const std::string call = request.method + (path.size() == 4 ? " " + path[3] : "");
  if (call == "GET")
    return ok({{"kind", "compute#instanceGroupManager"},
               {"name", path[2]},
               {"zone", zoneUrl(zone)},
               {"targetSize", pool.targetSize(zone)}});
  if (call == "POST listManagedInstances") return ok(describeInstances(pool, zone, request));
  if (call == "POST deleteInstances") return deleteInstances(pool, zone, request);
  if (call != "POST resize") return notFound(request);

  const std::string size = http::parameter(request.target, "size");
  if (size.empty() || size.size() > 3 || size.find_first_not_of("0123456789") != std::string::npos)
    return error(400, "INVALID_ARGUMENT", "Invalid value for field 'size'.");
  fleet_.resize(pool, zone, std::stoi(size), now);
  return computeOperation(zone, ++computeOperations_, "RUNNING");
}

http::Response GoogleApi::deleteInstances(NodePool& pool, const std::string& zone,
                                          const http::Request& request) {
  if (auto refusal =
          checkBody(request, {{"instances", "strings"}, {"skipInstancesOnValidationError", "bool"}}))
    return *refusal;
  const Json body = *parseJson(request.body);
  std::vector<Instance*> doomed;
  for (const Json& url : itemsAt(body, {"instances"})) {
    const auto instance = std::ranges::find_if(pool.instances, [&](const Instance& each) {
      return each.state != State::Deleting && each.zone == zone &&
             textAt(url, {}).ends_with(fmt::format("zones/{}/instances/{}", zone, each.name));
    });
    if (instance != pool.instances.end()) {
      doomed.push_back(&*instance);
    } else if (!flagAt(body, {"skipInstancesOnValidationError"})) {
      return error(400, "INVALID_ARGUMENT",
                   fmt::format("Instance {} is not a member of the group.", dumpJson(url)));
    }
  }
  for (Instance* instance : doomed) {
    log::info("deleting instance {}", instance->name);
    instance->state = State::Deleting;
  }
  return computeOperation(zone, ++computeOperations_, "RUNNING");
}

}  // namespace trimtab::sandbox
