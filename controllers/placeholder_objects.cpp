#include "controllers/placeholder_objects.h"

#include <fmt/core.h>

#include "api/names.h"

namespace trimtab::controllers {
namespace {

// What DaemonSets leave of a new CPU node is not known, so the placeholder cannot ask for all of it. It asks
// for what the waiting pods do, and keeps off every node that Trimtab has already counted on.
void demandEmptyNode(Json& podSpec, const api::Requests& requests) {
  podSpec["containers"][0]["resources"]["requests"] = {
      {"cpu", fmt::format("{:.0f}m", requests.cpus * 1000)},
      {"memory", fmt::format("{:.0f}", requests.memoryBytes)}};
  for (const char* label : {api::kJobUidLabel, api::kPlaceholderLabel}) {
    podSpec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
        {{"labelSelector", {{"matchExpressions", Json::array({{{"key", label}, {"operator", "Exists"}}})}}},
         {"namespaceSelector", Json::object()},
         {"topologyKey", "kubernetes.io/hostname"}});
  }
}

}  // namespace

Json placeholderFor(const api::Meta& owner, const planner::Pool& pool, const std::string& name,
                    const std::string& zone, const std::string& image, const api::Requests& requests) {
  Json container = {{"name", "pause"},
                    {"image", image},
                    {"securityContext",
                     {{"allowPrivilegeEscalation", false},
                      {"runAsNonRoot", true},
                      {"runAsUser", 65535},
                      {"seccompProfile", {{"type", "RuntimeDefault"}}},
                      {"capabilities", {{"drop", Json::array({"ALL"})}}}}}};
  requestChips(container, pool.family(), pool.chipsPerNode);
  Json spec = {{"containers", Json::array({container})},
               {"terminationGracePeriodSeconds", 1},
               {"automountServiceAccountToken", false}};
  sendToPool(spec, pool);
  if (!zone.empty()) spec["nodeSelector"][api::kZoneLabel] = zone;
  if (pool.isCpu()) demandEmptyNode(spec, requests);
  Json metadata = {{"name", name},
                   {"labels", {{api::kPlaceholderLabel, owner.uid}}},
                   {"ownerReferences", ownedBy(api::AcceleratorPool::kKind, owner, pool.spec.inMember())}};
  if (pool.traits.unpinned && !pool.isGke()) metadata["annotations"][kDoNotDisrupt] = "true";
  return {{"metadata", metadata}, {"spec", spec}};
}

RequestObjects requestObjectsFor(const api::Meta& owner, const planner::Pool& pool,
                                 const core::CreateRequest& request, const std::string& image) {
  Json pod = placeholderFor(owner, pool, request.name, request.zone, image, request.requests);
  Json& metadata = pod["metadata"];
  metadata["labels"].update(labelsOf({.name = request.job.name, .uid = request.jobUid}));
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(pool.runLimit.value_or(api::kMaxFlexStartRun));
  return {{{"apiVersion", "v1"},
           {"kind", "PodTemplate"},
           {"metadata", metadata},
           {"template", {{"metadata", {{"labels", metadata["labels"]}}}, {"spec", pod["spec"]}}}},
          {{"apiVersion", api::kProvisioningRequestApi},
           {"kind", "ProvisioningRequest"},
           {"metadata", metadata},
           {"spec",
            {{"provisioningClassName", api::kQueuedProvisioningClass},
             {"parameters", {{"maxRunDurationSeconds", std::to_string(seconds.count())}}},
             {"podSets",
              Json::array({{{"count", request.nodes}, {"podTemplateRef", {{"name", request.name}}}}})}}}}};
}

}  // namespace trimtab::controllers
