#include "controllers/pool_calls.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/threads.h"
#include "controllers/edits.h"
#include "controllers/kueue_workload.h"
#include "controllers/placeholder_objects.h"
#include "core/capacity/pool_scaling.h"

namespace trimtab::controllers {
namespace {

Result<> editNode(kube::Client& client, const std::string& name,
                  const std::function<Json(const Json&)>& change) {
  return edit(client, kube::pathOf("v1", "nodes", "", name), change);
}

Json retiringPatch(const Json& node, bool retiring) {
  const core::NodeView view = core::parseNode(node).view;
  if (view.cordoned || view.retiring == retiring) return nullptr;
  return {{"metadata", {{"annotations", {{api::kRetiringAnnotation, retiring ? Json("true") : Json()}}}}},
          {"spec", {{"unschedulable", retiring}}}};
}

Result<> onEach(const std::vector<std::string>& names,
                const std::function<Result<>(const std::string&)>& call) {
  for (const std::string& name : names) {
    if (auto done = call(name); !done) return done;
  }
  return {};
}

// Asks the API server itself, as the watch may be behind.
Result<bool> hasWorkload(kube::Client& client, const std::string& node) {
  bool busy = false;
  const auto listed =
      client.list(kube::withParameter(kube::pathOf("v1", "pods"), "fieldSelector", "spec.nodeName=" + node),
                  [&](const Json& pod) { busy = busy || core::parsePod(pod).isWorkload(); });
  if (!listed) return fail(listed.error());
  return busy;
}

Result<> removeTemplate(kube::Client& client, const std::string& ns, const std::string& name) {
  const std::string path = kube::pathOf("v1", "podtemplates", ns, name);
  const auto found = client.get(path);
  return kube::unlessGone(found ? client.remove(path, textAt(*found, {"metadata", "uid"})) : found);
}

google::PoolId idOf(const planner::Pool& pool) {
  const std::string name = valueOf(pool.selector, api::kNodePoolLabel);
  return {name.empty() ? pool.name.str() : name, pool.isSlice()};
}

}  // namespace

Json holdPatch(const Json& node, const core::HoldNodes& hold) {
  const core::NodeView view = core::parseNode(node).view;
  // Someone else's annotation does as well as ours, and must outlast the hold.
  const bool shielded = hold.shielded && !view.keep;
  if (view.held == hold.held && view.shielded == shielded) return nullptr;

  Json taints = Json::array();
  for (const Json& taint : itemsAt(node, {"spec", "taints"})) {
    if (textAt(taint, {"key"}) != api::kHoldTaint) taints.push_back(taint);
  }
  if (hold.held) taints.push_back({{"key", api::kHoldTaint}, {"effect", "NoSchedule"}});
  Json patch = {{"spec", {{"taints", taints}}}};
  if (view.shielded != shielded) {
    for (const char* key : {api::kScaleDownDisabledAnnotation, api::kHoldAnnotation})
      patch["metadata"]["annotations"][key] = shielded ? Json("true") : Json();
  }
  return patch;
}

Result<> setHold(kube::Client& client, const std::string& node, const core::HoldNodes& hold) {
  return editNode(client, node, [&](const Json& object) { return holdPatch(object, hold); });
}

Result<> setRetiring(kube::Client& client, const std::string& node, bool retiring) {
  return editNode(client, node, [&](const Json& object) { return retiringPatch(object, retiring); });
}

Result<> PoolCalls::operator()(const core::HoldNodes& action) {
  return onEach(action.names, [&](const std::string& node) { return setHold(client, node, action); });
}

Result<> PoolCalls::operator()(const core::CordonNodes& action) {
  return onEach(action.names,
                [&](const std::string& node) { return setRetiring(client, node, action.cordoned); });
}

Result<> PoolCalls::operator()(const core::SetPlaceholders& action) {
  const std::string& ns = placeholderOptions.ns;
  for (const core::Placeholder& pod : action.remove) {
    if (auto done = kube::unlessGone(client.remove(kube::pathOf("v1", "pods", ns, pod.name), pod.uid)); !done)
      return done;
  }
  for (const core::NewPlaceholder& pod : action.create) {
    const auto created = client.create(
        kube::pathOf("v1", "pods", ns),
        placeholderFor(meta, pool, pod.name, pod.zone, placeholderOptions.image, action.requests));
    if (!created && !created.failedWith(409)) return noteRefusal(created.error());
    const Json release = created ? releaseFromKueue(*created) : Json();
    if (release.is_null()) continue;
    if (auto done = kube::unlessGone(
            client.patch(kube::pathOf("v1", "pods", ns, pod.name), kube::Patch::Strategic, release));
        !done)
      return done;
  }
  return {};
}

Result<> PoolCalls::noteRefusal(const Error& error) {
  if (!kube::isRefusal(error)) return fail(error);
  check = {currentTime(), meta.generation, error.message};
  return {};
}

Result<> PoolCalls::operator()(const core::CheckPool& /*action*/) {
  const auto tried =
      client.create(kube::pathOf("v1", "pods", placeholderOptions.ns) + "?dryRun=All",
                    placeholderFor(meta, pool, api::stemOf(meta) + "-check", "", placeholderOptions.image));
  if (!tried) return noteRefusal(tried.error());
  if (!check) check = {currentTime(), meta.generation};
  return {};
}

Result<> PoolCalls::operator()(const core::CreateRequest& action) {
  const RequestObjects objects = requestObjectsFor(meta, pool, action, placeholderOptions.image);
  auto created = client.add(kube::pathOf("v1", "podtemplates", action.job.ns), objects.podTemplate);
  if (created || created.failedWith(409))
    created = client.add(kube::pathOf(api::kProvisioningRequestApi, "provisioningrequests", action.job.ns),
                         objects.provisioningRequest);
  if (created || created.failedWith(409)) return {};
  if (!kube::isRefusal(created.error())) return created;
  refusedRequests.push_back(
      {.ns = action.job.ns,
       .name = action.name,
       .failure = "its ProvisioningRequest was refused; change the namespace's policy or quota: " +
                  created.error().message});
  return {};
}

// The request goes last, because this is repeated only for as long as it is seen.
Result<> PoolCalls::operator()(const core::DeleteRequest& action) {
  const core::RequestView& request = action.request;
  if (auto removed = removeTemplate(client, request.ns, request.name);
      !removed && !kube::isRefusal(removed.error()))
    return removed;
  if (request.uid.empty()) return {};
  return kube::unlessGone(client.remove(
      kube::pathOf(api::kProvisioningRequestApi, "provisioningrequests", request.ns, request.name),
      request.uid));
}

Result<> PoolCalls::operator()(const core::DescribeNodePool& /*action*/) {
  const auto described =
      cloud != nullptr
          ? cloud->describe(idOf(pool))
          : fail(pool.spec.inMember()
                     ? fmt::format("member {} has no google.cluster; give it one, or change spec.scaling",
                                   pool.spec.cluster)
                     : "the operator has no --gke-cluster; give it one, or change spec.scaling");
  cloudView = {.at = currentTime()};
  if (!described) {
    cloudView->error = described.error().message;
    cloudView->absent = cloud == nullptr || described.failedWith(404);
    return {};
  }
  cloudView->refusal = described->refusal;
  cloudView->autoscaled = described->autoscaled;
  cloudView->busy = described->busy;
  cloudView->zones = described->zones;
  for (const google::Instance& instance : described->instances) {
    cloudView->instances.push_back({instance.name, instance.zone, instance.deleting, instance.error});
  }
  return {};
}

Result<> PoolCalls::operator()(const core::AddNodes& action) {
  const auto grown = cloud->grow(idOf(pool), action.zone, action.total);
  auto looked = (*this)(core::DescribeNodePool{});
  if (!grown) cloudView->refusal = grown.error().message;
  return looked;
}

Result<> PoolCalls::operator()(const core::RemoveNodes& action) {
  // One may have joined, or come back under its name, since the decision.
  bool fresh = false;
  std::set<std::string> inUse;
  std::set<std::string> up;
  auto cordoned = onEach(action.names, [&](const std::string& name) {
    return editNode(client, name, [&](const Json& object) {
      const core::Node node = core::parseNode(object);
      if (node.view.keep) inUse.insert(name);
      if (node.up) up.insert(name);
      Json patch = retiringPatch(object, true);
      fresh = fresh || !patch.is_null();
      return patch;
    });
  });
  if (!cordoned) return cordoned;
  if (fresh) sleepFor(cordonSettle, {});

  for (const std::string& node : action.names) {
    if (action.dead && !up.contains(node)) continue;
    const auto busy = hasWorkload(client, node);
    if (!busy) return fail(busy.error());
    if (*busy) inUse.insert(node);
  }
  const core::Removal removal = core::recheckRemoval(pool, action, inUse);
  if (!removal.uncordon.empty()) {
    log::info("AcceleratorPool {}: keeping {}, in use after all", pool.name, join(removal.uncordon, ", "));
    if (auto restored = (*this)(core::CordonNodes{removal.uncordon, false});
        !restored || removal.remove.empty())
      return restored;
  }

  const auto removed = cloud->remove(idOf(pool), removal.remove);
  const auto looked = (*this)(core::DescribeNodePool{});
  return removed ? looked : removed;
}

Result<> PoolCalls::operator()(const core::SetFinalizer& action) {
  return setFinalizer(*local, "acceleratorpools", meta, api::kNodesFinalizer, action.present);
}

}  // namespace trimtab::controllers
