#include "cli/convert/train_job.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "api/pod_template.h"
#include "base/text.h"
#include "cli/convert/batch.h"

namespace trimtab::cli {
namespace {

constexpr const char* kStepLabel = "trainer.kubeflow.org/trainjob-ancestor-step";
constexpr const char* kTrainerContainer = "node";

Json* findStep(Json& set, const std::string& step) {
  for (Json& job : set["replicatedJobs"]) {
    if (textAt(job, {"template", "metadata", "labels", kStepLabel}) == step) return &job;
  }
  return nullptr;
}

void patchPod(Json& job, const Json& patch) {
  if (patch.is_object()) api::mergePatch(job["template"]["spec"]["template"], patch);
}

void patchContainer(Json& job, const std::string& name, Json patch) {
  patch["name"] = name;
  patchPod(job, {{"spec", {{"containers", Json::array({std::move(patch)})}}}});
}

void patchJobNamed(Json& set, const std::string& name, const Json& patch) {
  for (Json& job : set["replicatedJobs"]) {
    if (textAt(job, {"name"}) == name) patchPod(job, patch);
  }
}

// Each release of Trainer has had its own field for this.
void applyPatches(Json& set, const Json& spec) {
  for (const Json& patch : itemsAt(spec, {"runtimePatches"})) {
    for (const Json& job : itemsAt(patch, {"trainingRuntimeSpec", "template", "spec", "replicatedJobs"}))
      patchJobNamed(set, textAt(job, {"name"}), jsonAt(job, {"template", "spec", "template"}));
  }
  for (const char* key : {"podTemplateOverrides", "podSpecOverrides"}) {
    for (const Json& change : itemsAt(spec, {key})) {
      Json patch = change;
      patch.erase("targetJobs");
      if (std::string_view(key) == "podSpecOverrides") patch = {{"spec", patch}};
      for (const Json& target : itemsAt(change, {"targetJobs"}))
        patchJobNamed(set, textAt(target, {"name"}), patch);
    }
  }
}

void applyInitializers(Json& set, const Json& spec, Remarks& remarks) {
  for (const char* what : {"dataset", "model"}) {
    const Json& initializer = jsonAt(spec, {"initializer", what});
    const std::string step = fmt::format("{}-initializer", what);
    Json* job = findStep(set, step);
    if (initializer.is_null()) continue;
    if (job == nullptr) {
      remarks.note(fmt::format(
          "spec.initializer.{} is not carried over, because the runtime has no step for it", what));
      continue;
    }
    Json patch = {{"env", initializer.value("env", Json::array())}};
    if (initializer.contains("storageUri"))
      patch["env"].push_back({{"name", "STORAGE_URI"}, {"value", initializer["storageUri"]}});
    if (initializer.contains("secretRef"))
      patch["envFrom"].push_back({{"secretRef", initializer["secretRef"]}});
    patchContainer(*job, step, std::move(patch));
  }
}

void applyTrainer(Json& job, const Json& trainer, std::int64_t nodes) {
  job["template"]["spec"]["parallelism"] = job["template"]["spec"]["completions"] = nodes;
  job["replicas"] = 1;
  Json patch = Json::object();
  for (const char* key : {"image", "command", "args", "env"}) {
    if (trainer.contains(key)) patch[key] = trainer[key];
  }
  if (trainer.contains("resourcesPerNode")) patch["resources"] = trainer["resourcesPerNode"];
  patchContainer(job, kTrainerContainer, std::move(patch));
}

void takePolicy(const Json& policy, const Json& trainer, Gang& gang, Remarks& remarks) {
  for (const char* launcher : {"mpi", "flux"}) {
    if (policy.contains(launcher))
      remarks.refuse(
          fmt::format("its runtime has mlPolicy.{}, and Trimtab has no launcher that starts other pods' "
                      "processes; use a torch or jax runtime",
                      launcher));
  }
  if (jsonAt(trainer, {"command"}) == Json{"tune", "run"})
    remarks.refuse(
        "spec.trainer.command is \"tune run\", to which Kubeflow adds a recipe and a config; write the whole "
        "command");
  remarks.noteOthers(policy, "the runtime's spec.mlPolicy", {"numNodes", "torch", "jax"});
  if (policy.contains("jax")) gang.spec["framework"] = "JAX";
  if (!policy.contains("torch")) return;
  gang.spec["framework"] = "PyTorch";
  remarks.noteOthers(policy["torch"], "the runtime's spec.mlPolicy.torch", {"numProcPerNode"});
  const Json& processes =
      jsonAt(trainer.contains("numProcPerNode") ? trainer : policy["torch"], {"numProcPerNode"});
  if (!processes.is_null() && processes != Json("auto"))
    gang.variables["PET_NPROC_PER_NODE"] =
        processes.is_string() ? processes.get<std::string>() : dumpJson(processes);
}

}  // namespace

bool isRuntime(const Json& object) {
  return isAnyOf(textAt(object, {"kind"}), {"ClusterTrainingRuntime", "TrainingRuntime"});
}

std::vector<Gang> readTrainJob(const Json& source, const std::vector<const Json*>& objects,
                               Remarks& remarks) {
  const Json& spec = jsonAt(source, {"spec"});
  const std::string name = textAt(spec, {"runtimeRef", "name"});
  const std::string kind = textAt(spec, {"runtimeRef", "kind"}) == "TrainingRuntime"
                               ? "TrainingRuntime"
                               : "ClusterTrainingRuntime";
  const auto runtime = std::ranges::find_if(objects, [&](const Json* each) {
    return textAt(*each, {"kind"}) == kind && textAt(*each, {"metadata", "name"}) == name;
  });
  if (runtime == objects.end()) {
    remarks.refuse(
        fmt::format("spec.runtimeRef names the {} {}, which is not in the file; add it after a line with "
                    "\"---\", from kubectl get {} {} -o yaml",
                    kind, name, absl::AsciiStrToLower(kind), name));
    return {};
  }
  Json set = jsonAt(**runtime, {"spec", "template", "spec"});
  Json* job = findStep(set, "trainer");
  if (job == nullptr) {
    remarks.refuse(
        fmt::format("the runtime {} has no replicated job with the label {}: trainer", name, kStepLabel));
    return {};
  }
  const Json& policy = jsonAt(**runtime, {"spec", "mlPolicy"});
  const Json& trainer = jsonAt(spec, {"trainer"});
  applyPatches(set, spec);
  applyInitializers(set, spec, remarks);
  applyTrainer(*job, trainer,
               remarks.count(trainer, "spec.trainer", "numNodes",
                             remarks.count(policy, "the runtime's spec.mlPolicy", "numNodes", 1, 1), 1));

  auto gangs = readJobSet(textAt(source, {"metadata", "name"}), set, "the runtime's spec.template.spec",
                          remarks, textAt(*job, {"name"}));
  gangs.back().trainer = kTrainerContainer;
  takePolicy(policy, trainer, gangs.back(), remarks);
  for (Gang& gang : gangs) takeRunPolicy(spec, "spec", gang, remarks);
  remarks.noteOthers(jsonAt(**runtime, {"spec"}), "the runtime's spec", {"mlPolicy", "template"});
  remarks.noteOthers(spec, "spec",
                     {"runtimeRef", "trainer", "initializer", "runtimePatches", "podTemplateOverrides",
                      "podSpecOverrides", "suspend", "activeDeadlineSeconds"});
  return gangs;
}

}  // namespace trimtab::cli
