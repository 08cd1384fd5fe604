#include "clients/google/gke.h"

#include <algorithm>
#include <mutex>
#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/text.h"
#include "clients/google/capacity_advice.h"
#include "clients/google/google.h"
#include "clients/http/encoding.h"

namespace trimtab::google {
namespace {

struct Group {
  std::string zone;
  std::string zonePath;  // /compute/v1/projects/P/zones/Z
  std::string path;
};

// The URLs in a node pool name another host than the API's own, so only their paths count.
std::vector<Group> groupsOf(const Json& nodePool) {
  std::vector<Group> groups;
  for (const Json& url : itemsAt(nodePool, {"instanceGroupUrls"})) {
    const auto parts = split(textAt(url, {}), '/');
    if (parts.size() < 6) continue;
    const auto tail = std::span(parts).last(6);
    const std::string zonePath = fmt::format("/compute/v1/projects/{}/zones/{}", tail[1], tail[3]);
    groups.push_back({tail[3], zonePath, fmt::format("{}/instanceGroupManagers/{}", zonePath, tail[5])});
  }
  return groups;
}

// Compute lists errors; GKE gives one.
std::string describeError(const Json& error) {
  const auto listed = itemsAt(error, {"errors"});
  if (listed.empty()) return textAt(error, {"message"});
  return fmt::format("{}: {}", textAt(listed.front(), {"code"}), textAt(listed.front(), {"message"}));
}

class Gke final : public Cloud {
 public:
  explicit Gke(GkeOptions options) : options_(std::move(options)) {}

  Result<std::vector<api::NodePoolFacts>> list() override {
    const auto listed = call("GET", fmt::format("/v1/{}/nodePools", options_.cluster));
    if (!listed) return fail(listed.error());
    std::vector<api::NodePoolFacts> pools;
    for (const Json& nodePool : itemsAt(*listed, {"nodePools"})) pools.push_back(factsOf(nodePool));
    return pools;
  }

  Result<api::CapacityAdvice> advise(const SpotQuestion& question) override {
    return readCapacityAdvice(*options_.compute, split(options_.cluster, '/')[1], question, options_.stop);
  }

  Result<NodePool> describe(const PoolId& id) override {
    NodePool pool;
    if (const auto adopted = adoptOperation(id); !adopted) return fail(adopted.error());
    // The operation is read first, so that if it is done, the reads below show its effect.
    if (const auto followed = followOperation(id, pool); !followed) return fail(followed.error());
    const auto found = call("GET", poolPath(id));
    if (!found) return fail(found.error());
    const std::string status = textAt(*found, {"status"});
    pool.autoscaled = flagAt(*found, {"autoscaling", "enabled"});
    pool.busy = pool.busy || status == "PROVISIONING" || status == "RECONCILING" || status == "STOPPING";
    for (const Group& group : groupsOf(*found)) {
      const auto instances = instancesIn(group);
      if (!instances) return fail(instances.error());
      // A zone has two groups during a blue-green upgrade, which no resize should join in.
      pool.busy = pool.busy || std::ranges::count(pool.zones, group.zone) > 0;
      if (std::ranges::count(pool.zones, group.zone) == 0) pool.zones.push_back(group.zone);
      pool.instances.insert(pool.instances.end(), instances->begin(), instances->end());
    }
    return pool;
  }

  Result<> grow(const PoolId& id, const std::string& zone, int total) override {
    const auto groups = groupsToResize(id);
    if (!groups) return fail(groups.error());
    const auto group = std::ranges::find(*groups, zone, &Group::zone);
    if (group == groups->end())
      return fail(fmt::format("node pool {} has no instance group in {}", id.name, zone));
    const auto manager = call("GET", group->path);
    if (!manager) return fail(manager.error());
    if (integerAt(*manager, {"targetSize"}) >= total) return {};
    if (id.slice) return setSize(id, total);
    return begin(id, call("POST", fmt::format("{}/resize?size={}", group->path, total)), group->zonePath,
                 true);
  }

  Result<> remove(const PoolId& id, const std::vector<std::string>& names) override {
    const auto groups = groupsToResize(id);
    if (!groups) return fail(groups.error());
    for (const Group& group : *groups) {
      const auto instances = instancesIn(group);
      if (!instances) return fail(instances.error());
      Json urls = Json::array();
      for (const Instance& instance : *instances) {
        if (std::ranges::count(names, instance.name) > 0) {
          urls.push_back(fmt::format("zones/{}/instances/{}", group.zone, instance.name));
        } else if (id.slice && !instance.deleting) {
          return fail(
              fmt::format("slice {} is kept, as its host {} was not found idle", id.name, instance.name));
        }
      }
      if (id.slice || urls.empty()) continue;
      const Json request = {{"instances", urls}, {"skipInstancesOnValidationError", true}};
      if (auto begun =
              begin(id, call("POST", group.path + "/deleteInstances", request), group.zonePath, false);
          !begun)
        return begun;
    }
    return id.slice ? setSize(id, 0) : Result<>();
  }

 private:
  struct Operation {
    std::string path;  // It is empty if another operation turned ours away.
    bool grows = false;
  };

  std::string poolPath(const PoolId& id) const {
    return fmt::format("/v1/{}/nodePools/{}", options_.cluster, http::escape(id.name));
  }

  Result<Json> call(const std::string& method, const std::string& path, const Json& body = nullptr) const {
    const bool reads = method == "GET" || path.find("/listManagedInstances") != std::string::npos;
    if (!reads && !options_.mayWrite()) return fail("this replica no longer leads");
    return callGoogle(
        path.starts_with("/compute/") ? *options_.compute : *options_.container,
        {method, path, {{"content-type", "application/json"}}, body.is_null() ? "" : dumpJson(body)},
        options_.stop);
  }

  std::string locationPath() const {
    return "/v1/" + options_.cluster.substr(0, options_.cluster.rfind("/clusters/"));
  }

  // An earlier leader may have left one running.
  Result<> adoptOperation(const PoolId& id) {
    std::unique_lock lock(mutex_);
    if (!id.slice || searched_.contains(id.name)) return {};
    lock.unlock();
    const auto listed = call("GET", locationPath() + "/operations");
    if (!listed && !listed.failedWith(403)) return fail(listed.error());
    // The link may name the project by its number, and a zonal cluster by "zones".
    const std::string target =
        options_.cluster.substr(options_.cluster.rfind("/clusters/")) + "/nodePools/" + id.name;
    const Json all = listed.value_or(Json());
    for (const Json& operation : itemsAt(all, {"operations"})) {
      if (textAt(operation, {"status"}) == "DONE" || !textAt(operation, {"targetLink"}).ends_with(target))
        continue;
      const bool resizes = textAt(operation, {"operationType"}) == "SET_NODE_POOL_SIZE";
      if (auto followed = begin(id, operation, locationPath(), resizes); !followed) return followed;
    }
    lock.lock();
    searched_.insert(id.name);
    return {};
  }

  Result<std::vector<Instance>> instancesIn(const Group& group) const {
    std::vector<Instance> instances;
    std::string query;
    int pages = 0;
    do {
      if (++pages > kMaxPages)
        return fail(fmt::format("the list of instances has more than {} pages", kMaxPages));
      const auto page = call("POST", fmt::format("{}/listManagedInstances{}", group.path, query));
      if (!page) return fail(page.error());
      for (const Json& item : itemsAt(*page, {"managedInstances"})) {
        // The last attempt's errors linger on an instance that has since started.
        const bool running = textAt(item, {"instanceStatus"}) == "RUNNING";
        const std::string name = textAt(item, {"name"});
        instances.push_back({name.empty() ? split(textAt(item, {"instance"}), '/').back() : name, group.zone,
                             textAt(item, {"currentAction"}) == "DELETING",
                             running ? "" : describeError(jsonAt(item, {"lastAttempt", "errors"}))});
      }
      const std::string token = textAt(*page, {"nextPageToken"});
      query = token.empty() ? "" : "?pageToken=" + http::escape(token);
    } while (!query.empty());
    return instances;
  }

  // Read afresh before each change, as autoscaling may have been turned on since the last look.
  Result<std::vector<Group>> groupsToResize(const PoolId& id) const {
    const auto found = call("GET", poolPath(id));
    if (!found) return fail(found.error());
    if (flagAt(*found, {"autoscaling", "enabled"}))
      return fail(fmt::format("node pool {} has autoscaling on", id.name));
    return groupsOf(*found);
  }

  Result<> setSize(const PoolId& id, int nodes) {
    return begin(id, call("POST", poolPath(id) + ":setSize", {{"nodeCount", nodes}}), locationPath(),
                 nodes > 0);
  }

  Result<> begin(const PoolId& id, const Result<Json>& operation, const std::string& scope, bool grows) {
    if (!operation && !operation.failedWith(kBusy)) return fail(operation.error());
    const std::scoped_lock lock(mutex_);
    operations_[id.name] = {
        operation ? fmt::format("{}/operations/{}", scope, http::escape(textAt(*operation, {"name"}))) : "",
        grows};
    return {};
  }

  Result<> followOperation(const PoolId& id, NodePool& pool) {
    std::unique_lock lock(mutex_);
    if (!operations_.contains(id.name)) return {};
    const Operation operation = operations_.at(id.name);
    lock.unlock();

    pool.busy = operation.path.empty();
    if (!operation.path.empty()) {
      const auto found = call("GET", operation.path);
      // Without the right to read operations, the pool's own status and its instances' errors must do.
      if (!found && !found.failedWith(404) && !found.failedWith(403)) return fail(found.error());
      pool.busy = found && textAt(*found, {"status"}) != "DONE";
      if (pool.busy) return {};
      if (found && operation.grows) pool.refusal = describeError(jsonAt(*found, {"error"}));
    }
    lock.lock();
    operations_.erase(id.name);
    return {};
  }

  GkeOptions options_;
  std::mutex mutex_;
  std::map<std::string, Operation> operations_;  // the latest on each pool, until it is seen done
  std::set<std::string> searched_;
};

}  // namespace

Result<std::unique_ptr<Cloud>> connectToGke(GkeOptions options) {
  const auto parts = split(options.cluster, '/');
  if (parts.size() != 6 || parts[0] != "projects" || parts[2] != "locations" || parts[4] != "clusters") {
    return fail(fmt::format(
        "\"{}\" is not a cluster; write it like projects/PROJECT/locations/LOCATION/clusters/NAME",
        options.cluster));
  }
  return std::unique_ptr<Cloud>(std::make_unique<Gke>(std::move(options)));
}

}  // namespace trimtab::google
