#include "cli/doctor_kueue.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "core/capacity/providers.h"
#include "core/reconciler/kueue_objects.h"
#include "core/reconciler/objects.h"
#include "core/scheduler/flavors.h"

namespace trimtab::cli {
namespace {

using Verdict = Check::Verdict;

struct Objects {
  std::vector<core::LocalQueue> locals;
  std::map<std::string, core::ClusterQueue> queues;
  std::map<std::string, std::string> inactive;  // Kueue's reason, for each ClusterQueue that admits nothing.
  std::map<std::string, core::FlavorView> flavors;
  std::vector<planner::Pool> pools;
  std::vector<core::Node> nodes;
};

Result<Objects> readObjects(kube::Client& client) {
  Objects all;
  const auto takeQueue = [&](const Json& each) {
    const std::string name = core::keyOf(each);
    all.queues[name] = core::parseClusterQueue(each);
    const Json& active = findItem(itemsAt(each, {"status", "conditions"}), "type", "Active");
    if (textAt(active, {"status"}) != "True")
      all.inactive[name] =
          active.is_null() ? "Kueue's controller has not seen it" : textAt(active, {"message"});
  };
  const std::vector<std::pair<std::string, std::function<void(const Json&)>>> reads{
      {kube::pathOf(api::kKueueApi, "localqueues"),
       [&](const Json& each) { all.locals.push_back(core::parseLocalQueue(each)); }},
      {kube::pathOf(api::kKueueApi, "clusterqueues"), takeQueue},
      {kube::pathOf(api::kKueueApi, "resourceflavors"),
       [&](const Json& each) { all.flavors[core::keyOf(each)] = core::parseResourceFlavor(each).view; }},
      {kube::pathOf(api::kApiVersion, "acceleratorpools"),
       [&](const Json& each) { all.pools.push_back(core::resolvePool(api::parseAcceleratorPool(each))); }},
      {kube::pathOf("v1", "nodes"), [&](const Json& each) { all.nodes.push_back(core::parseNode(each)); }}};
  for (const auto& [path, take] : reads) {
    if (const auto listed = client.list(path, take); !listed) return fail(listed.error());
  }
  // A member has a Kueue of its own, or none.
  std::erase_if(all.pools, [](const planner::Pool& each) { return each.spec.inMember(); });
  return all;
}

std::vector<core::NodeView> nodesOf(const Objects& all, const planner::Pool& pool) {
  std::vector<core::NodeView> nodes;
  for (const core::Node& each : all.nodes) {
    if (pool.selects(*each.labels)) nodes.push_back(each.view);
  }
  return nodes;
}

// Kueue wants a flavor that suits the node for every resource that a pod requests, and not only for its
// chips.
void checkOtherResources(std::vector<Check>& checks, const Objects& all, const core::ClusterQueue& queue,
                         const planner::Pool& pool) {
  std::vector<std::string> lacking;
  for (const char* resource : {"cpu", "memory"}) {
    const auto serves = [&](const core::ClusterQueue::Quota& each) {
      return each.resource == resource && all.flavors.contains(each.flavor) &&
             core::hasLabelsOf(pool, nodesOf(all, pool), all.flavors.at(each.flavor).nodeLabels);
    };
    if (std::ranges::none_of(queue.quotas, serves)) lacking.emplace_back(resource);
  }
  if (lacking.empty()) return;
  checks.push_back(
      {Verdict::Warn, "ClusterQueue " + queue.key,
       fmt::format("it has no quota for {} on the nodes of {}, so a job that requests any waits for ever",
                   join(lacking, " or "), pool.name),
       "add that to the flavor of the pool's chips, unless Kueue's configuration excludes it"});
}

void checkQueue(std::vector<Check>& checks, const Objects& all, const core::ClusterQueue& queue,
                std::set<std::string>& covered) {
  const std::string subject = "ClusterQueue " + queue.key;
  if (all.inactive.contains(queue.key))
    checks.push_back({Verdict::Fail, subject, "not active: " + all.inactive.at(queue.key),
                      "look at its stopPolicy and conditions: kubectl describe clusterqueue " + queue.key});
  std::vector<std::string> matches;
  std::set<std::string> checked;
  for (const core::ClusterQueue::Quota& quota : queue.quotas) {
    if (!all.flavors.contains(quota.flavor)) continue;
    const core::FlavorView& flavor = all.flavors.at(quota.flavor);
    std::vector<std::string> pools;
    for (const planner::Pool& pool : all.pools) {
      if (quota.resource != api::resourceOf(pool.family()) ||
          !core::hasLabelsOf(pool, nodesOf(all, pool), flavor.nodeLabels))
        continue;
      pools.push_back(pool.name);
      covered.insert(pool.name);
      if (checked.insert(pool.name).second) checkOtherResources(checks, all, queue, pool);
      if (flavor.topologyAware && pool.traits.elastic && pool.spec.minNodes == 0)
        checks.push_back(
            {Verdict::Warn, subject,
             fmt::format(
                 "flavor {} is topology-aware, so Kueue admits jobs only to nodes that {} already has",
                 flavor.name, pool.name),
             "set the pool's minNodes, or give the queue a provisioning admission check"});
    }
    if (!pools.empty()) {
      matches.push_back(fmt::format("flavor {} has {} for {}{}", flavor.name, quota.resource,
                                    join(pools, ", "),
                                    flavor.taints.empty() ? "" : ", if the pod tolerates its nodeTaints"));
    } else if (quota.resource == api::kGpuResource || quota.resource == api::kTpuResource) {
      checks.push_back(
          {Verdict::Warn, subject,
           fmt::format(
               "no pool is known to have the nodeLabels of flavor {}, so no TrainingJob uses its quota",
               flavor.name),
           "if a pool's nodes have those labels, add them to its spec.nodeSelector"});
    }
  }
  if (!matches.empty() && !all.inactive.contains(queue.key))
    checks.push_back({Verdict::Ok, subject, join(matches, "; ")});
}

}  // namespace

void examineKueue(std::vector<Check>& checks, kube::Client& client) {
  if (client.get("/apis/kueue.x-k8s.io").failedWith(404)) return;
  if (client.get(fmt::format("/apis/{}", api::kKueueApi)).failedWith(404))
    return checks.push_back({Verdict::Fail, "Kueue",
                             "it does not serve v1beta2, so Trimtab does not ask it for quota",
                             "upgrade Kueue to 0.15 or later"});
  const auto all = readObjects(client);
  if (!all)
    return checks.push_back(
        {Verdict::Warn, "Kueue", "not checked: " + all.error().message, "run doctor as a cluster admin"});
  checks.push_back(
      {Verdict::Ok, "Kueue", "installed, with " + counted(std::ssize(all->locals), "LocalQueue")});
  for (const core::LocalQueue& local : all->locals) {
    if (!all->queues.contains(local.clusterQueue))
      checks.push_back({Verdict::Fail, "LocalQueue " + local.key,
                        fmt::format("its ClusterQueue {} does not exist", local.clusterQueue),
                        "create it, or correct spec.clusterQueue"});
  }
  std::set<std::string> covered;
  for (const auto& [name, queue] : all->queues) checkQueue(checks, *all, queue, covered);
  for (const planner::Pool& pool : all->pools) {
    if (!covered.contains(pool.name) && !all->queues.empty())
      checks.push_back(
          {Verdict::Warn, "Pool " + pool.name,
           fmt::format("no flavor has quota for {} on its nodes, so no job in a LocalQueue can use it",
                       api::resourceOf(pool.family())),
           "give a ClusterQueue a ResourceFlavor whose nodeLabels are in the pool's spec.nodeSelector"});
  }
}

}  // namespace trimtab::cli
