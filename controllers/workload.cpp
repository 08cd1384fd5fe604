#include "controllers/workload.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/pod_template.h"
#include "controllers/launch_variables.h"
#include "core/state/grace_period.h"

namespace trimtab::controllers {
namespace {

Json isNamed(const std::string& node) {
  return {{"key", api::kNodeNameKey}, {"operator", "In"}, {"values", Json::array({node})}};
}

// Terms are alternatives, and a field selector takes one name, so each of the user's terms is repeated for
// each node.
void pinToNodes(Json& podSpec, std::span<const std::string> nodeNames) {
  Json& terms = podSpec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                       ["nodeSelectorTerms"];
  const Json usersTerms = terms.empty() ? Json::array({Json::object()}) : terms;
  terms = Json::array();
  for (const Json& usersTerm : usersTerms) {
    for (const std::string& name : nodeNames) {
      Json term = usersTerm;
      term["matchFields"].push_back(isNamed(name));
      terms.push_back(std::move(term));
    }
  }
}

// Left to itself, the scheduler spreads pods, which would keep nodes from emptying.
void preferNodes(Json& podSpec, std::span<const std::string> nodeNames) {
  constexpr int kMaxWeight = 100;
  for (const std::string& name : nodeNames) {
    podSpec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].push_back(
        {{"weight", kMaxWeight}, {"preference", {{"matchFields", Json::array({isNamed(name)})}}}});
  }
}

// Trimtab counts on one pod of a gang for each of its nodes, and small pods could otherwise share one.
void spreadOverNodes(Json& podSpec, const Json& labels) {
  podSpec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
      {{"labelSelector", {{"matchLabels", labels}}}, {"topologyKey", "kubernetes.io/hostname"}});
}

// Scrape configurations find it by name, so it is listed again if the template has it under another.
void exposePort(Json& container, const char* name, int port) {
  Json& ports = container["ports"];
  if (!findItem(itemsAt(ports, {}), "name", name).is_null()) return;
  const auto unnamed = std::find_if(ports.begin(), ports.end(), [&](const Json& each) {
    return integerAt(each, {"containerPort"}) == port && !each.contains("name");
  });
  if (unnamed != ports.end()) {
    (*unnamed)["name"] = name;
  } else {
    ports.push_back({{"name", name}, {"containerPort", port}});
  }
}

// The runtime's 64 MiB is too little for NCCL and for data loaders. This one may grow to the pod's memory.
void enlargeSharedMemory(Json& podSpec, Json& trainer) {
  constexpr const char* kVolume = "trimtab-shm";
  const auto isShared = [](const Json& mount) {
    const std::string path = textAt(mount, {"mountPath"});
    return path == "/dev/shm" || path == "/dev/shm/" || path == "/dev";
  };
  if (flagAt(podSpec, {"hostIPC"}) || std::ranges::any_of(itemsAt(trainer, {"volumeMounts"}), isShared))
    return;
  trainer["volumeMounts"].push_back({{"name", kVolume}, {"mountPath", "/dev/shm"}});
  podSpec["volumes"].push_back({{"name", kVolume}, {"emptyDir", {{"medium", "Memory"}}}});
}

void equipTrainer(Json& trainer, const api::TrainingJob& job, const api::Placement& placement) {
  requestChips(trainer, placement.family(), placement.trainerChips());
  trainer.emplace("terminationMessagePolicy", "FallbackToLogsOnError");
  exposePort(trainer, "trimtab-steps", job.spec.progress.port);
  if (placement.family() == api::Family::Tpu) exposePort(trainer, "trimtab-tpu", api::kTpuRuntimeMetricsPort);
}

// Ours come first, so that the container's own can refer to them; one that it sets itself wins.
void addVariables(Json& container, const Json& ours) {
  Json variables = Json::array();
  const auto own = itemsAt(container, {"env"});
  for (const Json& variable : ours) {
    if (findItem(own, "name", textAt(variable, {"name"})).is_null()) variables.push_back(variable);
  }
  for (const Json& variable : own) variables.push_back(variable);
  container["env"] = std::move(variables);
}

// An init container may wait for rank 0, and a second container may train on chips of its own.
void shareVariables(Json& podSpec, const std::string& trainer, const Json& ours) {
  for (const char* key : {"initContainers", "containers"}) {
    if (itemsAt(podSpec, {key}).empty()) continue;
    for (Json& container : podSpec[key]) {
      const std::string text = dumpJson(container);
      if (textAt(container, {"name"}) == trainer || text.find("TRIMTAB_") != std::string::npos ||
          text.find("$(MEGASCALE_") != std::string::npos)
        addVariables(container, ours);
    }
  }
}

void markPod(Json& metadata, const api::TrainingJob& job, const Json& labels) {
  metadata["labels"].update(labels);
  metadata["finalizers"].push_back(api::kOutcomeFinalizer);
  Json& annotations = metadata["annotations"];
  annotations[api::kTrainerAnnotation] = job.spec.trainerContainer;
  annotations.emplace("kubectl.kubernetes.io/default-container", job.spec.trainerContainer);
  annotations.emplace("prometheus.io/scrape", "true");
  annotations.emplace("prometheus.io/port", std::to_string(job.spec.progress.port));
}

// Neither autoscaler may then evict the pod to consolidate nodes. The pod of a ComputeClass is annotated
// later.
void protectFromEviction(Json& annotations, const planner::Pool& pool) {
  if (pool.spec.computeClass.empty()) annotations.emplace(api::kSafeToEvictAnnotation, "false");
  if (!pool.isGke()) annotations.emplace(kDoNotDisrupt, "true");
}

// The pods of a slice find each other's node pool, since a ComputeClass may have several slices in one zone.
void keepInOneSlice(Json& pod, const Json& labels, int slice) {
  constexpr const char* kSliceLabel = "trimtab.dev/slice";
  Json peers = labels;
  peers[kSliceLabel] = pod["metadata"]["labels"][kSliceLabel] = std::to_string(slice);
  pod["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
      {{"labelSelector", {{"matchLabels", peers}}}, {"topologyKey", api::kNodePoolLabel}});
}

void steerToNodes(Json& pod, const planner::Pool& pool, const api::Attempt& attempt, int slice,
                  const Json& labels, const core::Launch& launch) {
  Json& spec = pod["spec"];
  const int hosts = attempt.placement.nodes / attempt.placement.slices();
  for (const auto& [key, value] : launch.nodeSelector) spec["nodeSelector"].emplace(key, value);
  if (!attempt.provisioningRequest.empty() && pool.traits.allAtOnce) {
    Json& annotations = pod["metadata"]["annotations"];
    annotations[api::kConsumeRequestAnnotation] = api::requestName(attempt.provisioningRequest, pool.name);
    annotations["autoscaling.x-k8s.io/provisioning-class-name"] = api::kQueuedProvisioningClass;
  }
  if (hosts > 1 && 2 * attempt.placement.chipsPerPod() <= pool.chipsPerNode) spreadOverNodes(spec, labels);
  if (pool.traits.unpinned) {
    if (pool.isSlice() && pool.isGke()) keepInOneSlice(pod, labels, slice);
    for (const auto& [uid, number] : launch.shunned) {
      spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
          {{"labelSelector",
            {{"matchLabels", {{api::kJobUidLabel, uid}, {api::kAttemptLabel, std::to_string(number)}}}}},
           {"namespaceSelector", Json::object()},
           {"topologyKey", "kubernetes.io/hostname"}});
    }
    return;
  }
  if (attempt.nodeNames.empty()) return;
  const auto own = std::span(attempt.nodeNames).subspan(static_cast<std::size_t>(slice) * hosts, hosts);
  std::vector<std::string> names(own.begin(), own.end());
  names.insert(names.end(), launch.alternatives.begin(), launch.alternatives.end());
  pinToNodes(spec, names);
  if (!launch.alternatives.empty()) preferNodes(spec, own);
}

Json podTemplateFor(const api::TrainingJob& job, const planner::Pool& pool, const api::Attempt& attempt,
                    int slice, const Json& labels, const core::Launch& launch) {
  Json pod = api::templateFor(job.spec, attempt.placement.accelerator);
  markPod(pod["metadata"], job, labels);
  protectFromEviction(pod["metadata"]["annotations"], pool);
  const int hosts = attempt.placement.nodes / attempt.placement.slices();
  if (slice > 0) pod["metadata"]["annotations"][api::kFirstRankAnnotation] = std::to_string(slice * hosts);
  Json& spec = pod["spec"];
  const auto graceSeconds =
      std::chrono::ceil<std::chrono::seconds>(core::gracePeriod(job.spec, attempt.placement)).count();
  for (Json& container : spec["containers"]) {
    if (textAt(container, {"name"}) != job.spec.trainerContainer) continue;
    equipTrainer(container, job, attempt.placement);
    enlargeSharedMemory(spec, container);
  }
  shareVariables(spec, job.spec.trainerContainer,
                 launchVariables(job, attempt.placement, attempt.number, slice, graceSeconds));
  sendToPool(spec, pool);
  if (!pool.traits.unpinned)
    spec["tolerations"].push_back(
        {{"key", api::kHoldTaint}, {"operator", "Exists"}, {"effect", "NoSchedule"}});
  if (!(attempt.workload && attempt.workload->topologyAware))
    steerToNodes(pod, pool, attempt, slice, labels, launch);
  spec["restartPolicy"] = "Never";
  spec["schedulingGates"].push_back({{"name", api::kGangGate}});
  spec["terminationGracePeriodSeconds"] = graceSeconds;
  if (attempt.placement.nodes > 1) spec["subdomain"] = api::stemOf(job.meta);
  return pod;
}

// Kueue resumes the Job once it has adopted the Workload that was admitted for it.
void handToKueue(Json& batchJob, const api::TrainingJob& job, const api::WorkloadRef& workload, int slice) {
  Json& labels = batchJob["metadata"]["labels"];
  labels[api::kQueueLabel] = workload.queue;
  labels[api::kPrebuiltWorkloadLabel] = api::workloadName(workload.name, slice);
  if (job.meta.labels.contains(api::kKueuePriorityLabel))
    labels[api::kKueuePriorityLabel] = job.meta.labels.at(api::kKueuePriorityLabel);
  batchJob["spec"]["suspend"] = true;
}

}  // namespace

Result<Json> batchJobFor(const api::TrainingJob& job, const planner::Pool& pool, const api::Attempt& attempt,
                         int slice, const core::Launch& launch) {
  const int hosts = attempt.placement.nodes / attempt.placement.slices();
  Json labels = labelsOf(job.meta);
  labels[api::kAttemptLabel] = std::to_string(attempt.number);
  try {
    Json pod = podTemplateFor(job, pool, attempt, slice, labels, launch);
    if (findItem(itemsAt(pod, {"spec", "containers"}), "name", job.spec.trainerContainer).is_null()) {
      return fail("spec.overrides removes the trainer container " + job.spec.trainerContainer);
    }
    // With any retry or pod failure policy, the Job controller would replace single pods of the gang.
    Json batchJob = {
        {"apiVersion", "batch/v1"},
        {"kind", "Job"},
        {"metadata",
         {{"name", api::batchJobName(job.meta, attempt.number, slice)},
          {"labels", labels},
          {"ownerReferences", ownedBy(api::TrainingJob::kKind, job.meta, attempt.placement.inMember())}}},
        {"spec",
         {{"completionMode", "Indexed"},
          {"completions", hosts},
          {"parallelism", hosts},
          {"backoffLimit", 0},
          {"template", std::move(pod)}}}};
    if (attempt.workload) handToKueue(batchJob, job, *attempt.workload, slice);
    return batchJob;
  } catch (const Json::exception&) {
    return fail(
        "in the template, labels, annotations, nodeSelector, affinity and resources must be mappings, and "
        "finalizers, ports, volumes, tolerations and schedulingGates must be lists");
  }
}

Json samplePodOf(const Json& batchJob) {
  Json pod = jsonAt(batchJob, {"spec", "template"});
  pod["apiVersion"] = "v1";
  pod["kind"] = "Pod";
  pod["metadata"]["name"] = textAt(batchJob, {"metadata", "name"}) + "-0";
  pod["metadata"].erase("namespace");
  return pod;
}

Json serviceFor(const api::TrainingJob& job, const api::Placement& placement) {
  // Ranks look each other up before any of them is ready.
  return {{"metadata",
           {{"name", api::stemOf(job.meta)},
            {"labels", labelsOf(job.meta)},
            {"ownerReferences", ownedBy(api::TrainingJob::kKind, job.meta, placement.inMember())}}},
          {"spec",
           {{"clusterIP", "None"},
            {"publishNotReadyAddresses", true},
            {"selector", {{api::kJobUidLabel, job.meta.uid}}}}}};
}

}  // namespace trimtab::controllers
