#include "controllers/kueue_workload.h"

#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/text.h"
#include "controllers/workload.h"

namespace trimtab::controllers {
namespace {

// Kueue rules out a flavor only if the pod contradicts one of that flavor's own labels.
void steer(Json& podSpec, const core::CreateWorkload& request) {
  for (const auto& [key, value] : request.nodeLabels) podSpec["nodeSelector"][key] = value;
  if (request.otherLabels.empty()) return;
  Json& terms = podSpec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                       ["nodeSelectorTerms"];
  if (terms.empty()) terms = Json::array({Json::object()});
  for (Json& term : terms) {
    for (const auto& [key, value] : request.otherLabels)
      term["matchExpressions"].push_back(
          {{"key", key}, {"operator", "NotIn"}, {"values", Json::array({value})}});
  }
}

Json topologyRequestOf(const Labels& annotations) {
  Json request = {{"podIndexLabel", api::kIndexAnnotation}};
  for (const std::string kind : {"required", "preferred", "unconstrained"}) {
    const std::string level = valueOf(annotations, "kueue.x-k8s.io/podset-" + kind + "-topology");
    if (!level.empty()) request[kind] = kind == "unconstrained" ? Json(level == "true") : Json(level);
  }
  return request;
}

}  // namespace

PriorityRef priorityRefOf(const api::TrainingJob& job) {
  if (job.meta.labels.contains(api::kKueuePriorityLabel))
    return {api::kKueueApi, "WorkloadPriorityClass", "workloadpriorityclasses",
            job.meta.labels.at(api::kKueuePriorityLabel)};
  return {"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", job.spec.priorityClassName};
}

Json kueueWorkloadFor(const api::TrainingJob& job, const Json& batchJob, const core::CreateWorkload& request,
                      const PriorityRef& priority, std::int64_t value) {
  const Json& pod = jsonAt(batchJob, {"spec", "template"});
  const Labels annotations = labelsAt(pod, {"metadata", "annotations"});
  // When Kueue suspends a Job, it resets the template's labels to these. The dry run's own do not belong
  // there.
  Labels labels = labelsAt(pod, {"metadata", "labels"});
  std::erase_if(labels, [](const auto& each) {
    return each.first.starts_with("batch.kubernetes.io/") || each.first == "controller-uid" ||
           each.first == "job-name";
  });
  Json podSet = {
      {"name", "main"},
      {"count", integerAt(batchJob, {"spec", "parallelism"})},
      {"topologyRequest", topologyRequestOf(annotations)},
      {"template",
       {{"metadata", {{"labels", labels}, {"annotations", annotations}}}, {"spec", jsonAt(pod, {"spec"})}}}};
  steer(podSet["template"]["spec"], request);
  const api::WorkloadRef& ref = *job.status.reservation->workload;
  Json spec = {{"queueName", ref.queue}, {"podSets", Json::array({std::move(podSet)})}, {"priority", value}};
  if (!priority.name.empty())
    spec["priorityClassRef"] = {
        {"group", split(priority.apiVersion, '/').front()}, {"kind", priority.kind}, {"name", priority.name}};
  // Kueue adopts a Workload only if it has no controlling owner.
  const Json owner = {{"apiVersion", api::kApiVersion},
                      {"kind", api::TrainingJob::kKind},
                      {"name", job.meta.name},
                      {"uid", job.meta.uid}};
  return {{"apiVersion", api::kKueueApi},
          {"kind", "Workload"},
          {"metadata",
           {{"name", api::workloadName(ref.name, request.slice)},
            {"labels", labelsOf(job.meta)},
            {"ownerReferences",
             job.status.reservation->placement.inMember() ? Json::array() : Json::array({owner})}}},
          {"spec", std::move(spec)}};
}

Json withoutQuota(Json workload, Time now) {
  Json& status = workload["status"];
  status.erase("admission");
  for (Json& condition : status["conditions"]) {
    if (const std::string type = textAt(condition, {"type"}); type != "QuotaReserved" && type != "Admitted")
      continue;
    condition.update({{"status", "False"},
                      {"reason", "Pending"},
                      {"message", "The workload is deactivated"},
                      {"lastTransitionTime", formatTime(now)}});
  }
  return workload;
}

// The jobs that a placeholder stands for have their quota already, so it must neither wait for more nor use
// it twice.
Json releaseFromKueue(const Json& pod) {
  constexpr const char* kManaged = "kueue.x-k8s.io/managed";
  if (textAt(pod, {"metadata", "labels", kManaged}) != "true") return nullptr;
  Json gates = Json::array();
  for (const Json& gate : itemsAt(pod, {"spec", "schedulingGates"})) {
    if (textAt(gate, {"name"}).starts_with("kueue.x-k8s.io/"))
      gates.push_back({{"name", gate["name"]}, {"$patch", "delete"}});
  }
  return {
      {"metadata",
       {{"labels", {{kManaged, nullptr}}}, {"$deleteFromPrimitiveList/finalizers", Json::array({kManaged})}}},
      {"spec", {{"schedulingGates", gates}}}};
}

}  // namespace trimtab::controllers
