#include "cli/convert/convert.h"

#include <fmt/core.h>

#include "api/names.h"
#include "api/schema.h"
#include "api/training_job.h"
#include "base/text.h"
#include "base/yaml.h"
#include "cli/convert/batch.h"
#include "cli/convert/hardware.h"
#include "cli/convert/kubeflow.h"
#include "cli/convert/rendezvous.h"
#include "cli/convert/train_job.h"

namespace trimtab::cli {
namespace {

constexpr const char* kKinds = "Job, JobSet, PyTorchJob, TFJob, JAXJob or TrainJob";
constexpr const char* kTimeLimitLabel = "kueue.x-k8s.io/max-exec-time-seconds";

// Whether a controller adds this label or annotation to a running object, or it speaks only to that
// controller.
bool isForOtherController(const std::string& key) {
  if (key.starts_with("kueue.x-k8s.io/")) {
    return !key.starts_with("kueue.x-k8s.io/podset-") &&
           !isAnyOf(key, {api::kQueueLabel, api::kKueuePriorityLabel});
  }
  return isAnyOf(key, {"controller-uid", "job-name", "kubectl.kubernetes.io/last-applied-configuration"}) ||
         key.starts_with("batch.kubernetes.io/") || key.find("jobset.sigs.k8s.io/") != std::string::npos;
}

Json ownMetadata(const Json& object, std::initializer_list<const char*> keys) {
  Json metadata = Json::object();
  for (const char* key : keys) {
    Json value = jsonAt(object, {"metadata", key});
    for (const auto& [name, text] : labelsAt(value, {})) {
      if (isForOtherController(name)) value.erase(name);
    }
    if (!value.empty()) metadata[key] = value;
  }
  return metadata;
}

void guessFramework(Gang& gang, Remarks& remarks) {
  const std::string trainer =
      dumpJson(findItem(itemsAt(gang.pod, {"spec", "containers"}), "name", gang.trainer));
  for (const auto& [word, framework] :
       {std::pair{"torchrun", "PyTorch"}, {"jax", "JAX"}, {"tensorflow", "TensorFlow"}}) {
    if (gang.spec.contains("framework") || trainer.find(word) == std::string::npos) continue;
    gang.spec["framework"] = framework;
    remarks.note(
        fmt::format("spec.framework is {} because the trainer mentions {}, so it also gets that framework's "
                    "launch variables",
                    framework, word));
  }
}

void tidyPod(Json& pod, Remarks& remarks) {
  for (const char* key : {"hostname", "nodeName"}) {
    if (pod["spec"].erase(key) > 0)
      remarks.note(fmt::format("the pod's {} is not carried over: Trimtab sets it", key));
  }
  for (const char* key : {"subdomain", "restartPolicy"}) pod["spec"].erase(key);
  const Json metadata = ownMetadata(pod, {"labels", "annotations"});
  pod.erase("metadata");
  if (!metadata.empty()) pod["metadata"] = metadata;
}

void noteGrouping(const Json& source, const Gang& gang, Remarks& remarks) {
  constexpr const char* kExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology";
  // It may be on the JobSet, or on the template of any replicated job.
  if (dumpJson(source).find(kExclusive) == std::string::npos || gang.spec.contains("tpu")) return;
  remarks.note(fmt::format(
      "the annotation {} is not carried over: the pods share one pool and zone, which other jobs may use too",
      kExclusive));
}

Json trainingJobOf(const Json& source, Gang gang, Remarks& remarks) {
  takeHardware(gang, remarks);
  if (!remarks.refusal.empty()) return nullptr;
  guessFramework(gang, remarks);
  tidyPod(gang.pod, remarks);
  rewriteRendezvous(gang, remarks);
  noteGrouping(source, gang, remarks);

  Json metadata = ownMetadata(source, {"name", "generateName", "namespace", "labels", "annotations"});
  if (!gang.suffix.empty() && metadata.contains("name"))
    metadata["name"] = fmt::format("{}-{}", textAt(metadata, {"name"}), gang.suffix);
  // The source is suspended only so that Kueue can start it.
  if (!textAt(metadata, {"labels", api::kQueueLabel}).empty()) gang.spec.erase("suspend");
  if (!textAt(source, {"metadata", "labels", kTimeLimitLabel}).empty())
    remarks.note(fmt::format(
        "the label {} is not carried over; spec.goal.budgetUSD limits what the job spends", kTimeLimitLabel));
  gang.spec["template"] = std::move(gang.pod);
  Json job = {{"apiVersion", api::kApiVersion},
              {"kind", api::TrainingJob::kKind},
              {"metadata", metadata},
              {"spec", gang.spec}};
  if (const auto errors = api::checkSchema(api::TrainingJob::kKind, job); !errors.empty())
    remarks.refuse(fmt::format("as a TrainingJob, {} {}", errors.front().path, errors.front().message));
  return job;
}

// Returns nothing if the source is not a workload.
std::optional<std::vector<Gang>> gangsOf(const Json& source, const std::vector<const Json*>& objects,
                                         Remarks& remarks) {
  const std::string kind = textAt(source, {"kind"});
  if (kind == "Job") return readJob(source, remarks);
  if (kind == "JobSet")
    return readJobSet(textAt(source, {"metadata", "name"}), jsonAt(source, {"spec"}), "spec", remarks);
  if (kind == "PyTorchJob") return readPyTorchJob(source, remarks);
  if (kind == "TFJob") return readTfJob(source, remarks);
  if (kind == "JAXJob") return readJaxJob(source, remarks);
  if (kind == "TrainJob") return readTrainJob(source, objects, remarks);
  if (!isRuntime(source))
    remarks.note(fmt::format("left out, as it is not a {}; apply it as it is if the job needs it", kKinds));
  return std::nullopt;
}

std::vector<Json> trainingJobsOf(const Json& source, const std::vector<const Json*>& objects,
                                 Remarks& remarks) try {
  const auto gangs = gangsOf(source, objects, remarks);
  if (!gangs || !remarks.refusal.empty()) return {};
  std::vector<Json> jobs;
  for (const Gang& gang : *gangs) jobs.push_back(trainingJobOf(source, gang, remarks));
  remarks.note("add spec.checkpoint to get spot and moves, and spec.work to get costs and an ETA");
  return jobs;
} catch (const Json::exception& error) {
  remarks.refuse(
      fmt::format("a field has the wrong type; kubectl apply --dry-run=server names it ({})", error.what()));
  return {};
}

}  // namespace

Result<Converted> convert(const Input& input, bool asJson) {
  const auto documents = parseYaml(input.text);
  if (!documents) return fail(input.name, documents.error());
  std::vector<const Json*> objects;
  for (const YamlDocument& document : *documents) {
    const bool isList = textAt(document.value, {"kind"}).ends_with("List");
    for (const Json& object : isList ? itemsAt(document.value, {"items"}) : std::span(&document.value, 1))
      objects.push_back(&object);
  }
  Converted converted;
  std::vector<std::string> texts;
  for (const Json* source : objects) {
    const std::string subject = textAt(*source, {"kind"}) + "/" + textAt(*source, {"metadata", "name"});
    Remarks remarks;
    const std::vector<Json> jobs = trainingJobsOf(*source, objects, remarks);
    if (!remarks.refusal.empty())
      return fail(fmt::format("{}: {}: {}", input.name, subject, remarks.refusal));
    for (const Json& job : jobs) texts.push_back(asJson ? dumpJson(job, 2) + "\n" : dumpYaml(job));
    for (const std::string& note : remarks.notes)
      converted.notes.push_back(fmt::format("{}: {}", subject, note));
  }
  if (texts.empty()) return fail(fmt::format("{}: holds no {}", input.name, kKinds));
  converted.manifests = join(texts, asJson ? "" : "---\n");
  return converted;
}

}  // namespace trimtab::cli
