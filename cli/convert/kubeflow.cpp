#include "cli/convert/kubeflow.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "api/requests.h"
#include "cli/convert/hardware.h"

namespace trimtab::cli {
namespace {

struct Kind {
  const char* rolesKey;
  const char* framework;
  const char* container;
  std::vector<const char*> roles;  // These train, in order of rank.
};

// Returns the roles that train, as one gang with the template of the last.
Gang readRoles(const Json& source, const Kind& kind, Remarks& remarks) {
  const std::string name = textAt(source, {"metadata", "name"});
  const std::string path = fmt::format("spec.{}", kind.rolesKey);
  const Json& roles = jsonAt(source, {"spec", kind.rolesKey});
  std::vector<Gang> present;
  for (const auto* role : kind.roles) {
    for (const auto& [key, value] : roles.items()) {
      // The operator accepts a role's name in any case.
      if (absl::AsciiStrToLower(key) != role) continue;
      Gang each{.path = fmt::format("{}.{}.template", path, key),
                .pod = jsonAt(value, {"template"}),
                .pods = remarks.count(value, fmt::format("{}.{}", path, key), "replicas", 1),
                .firstHost = {name, role, "0"}};
      if (each.pods > 0) present.push_back(std::move(each));
    }
  }
  for (const auto& [key, value] : roles.items()) {
    if (std::ranges::count(kind.roles, absl::AsciiStrToLower(key)) > 0 ||
        jsonAt(value, {"replicas"}) == Json(0))
      continue;
    if (absl::AsciiStrToLower(key) == "ps")
      remarks.refuse(
          fmt::format("{}.{} has parameter servers, and every pod of a TrainingJob is a worker; use "
                      "MultiWorkerMirroredStrategy",
                      path, key));
    remarks.note(fmt::format("{}.{} is not carried over: a TrainingJob has one template", path, key));
  }
  if (present.empty()) {
    remarks.refuse(path + " must have a Worker with at least one replica");
    return {};
  }

  const auto hasChips = [](const Gang& each) { return asksForChips(each.pod); };
  const auto last = std::find_if(present.rbegin(), present.rend(), hasChips);
  Gang gang = last == present.rend() ? present.back() : *last;
  gang.pods = 0;
  gang.firstHost = present.front().firstHost;
  for (const Gang& each : present) {
    if (hasChips(each) != hasChips(gang)) {
      remarks.note(fmt::format(
          "{} is not carried over, because it has no chips; the first pod with chips is now rank 0",
          each.path));
      continue;
    }
    gang.pods += each.pods;
    noteDifferences(each.pod, each.path, gang, remarks);
  }
  gang.trainer = kind.container;
  gang.spec["framework"] = kind.framework;
  gang.fields = {{"training.kubeflow.org/job-name", name}};
  if (present.size() == 1) gang.fields["training.kubeflow.org/replica-index"] = kRank;
  const Json& policy = jsonAt(source, {"spec", "runPolicy"});
  takeRunPolicy(policy, "spec.runPolicy", gang, remarks);
  remarks.noteOthers(policy, "spec.runPolicy",
                     {"backoffLimit", "suspend", "ttlSecondsAfterFinished", "activeDeadlineSeconds"});
  return gang;
}

std::string portOf(const Gang& gang, const char* name, int usual) {
  const Json& container = findItem(itemsAt(gang.pod, {"spec", "containers"}), "name", gang.trainer);
  return std::to_string(
      integerAt(findItem(itemsAt(container, {"ports"}), "name", name), {"containerPort"}, usual));
}

}  // namespace

std::vector<Gang> readPyTorchJob(const Json& source, Remarks& remarks) {
  constexpr int kPort = 23456;
  const Json& spec = jsonAt(source, {"spec"});
  Gang gang = readRoles(source, {"pytorchReplicaSpecs", "PyTorch", "pytorch", {"master", "worker"}}, remarks);
  gang.variables["PYTHONUNBUFFERED"] = "1";
  std::string processes = textAt(spec, {"nprocPerNode"});
  if (const auto number =
          integerAt(spec, {"nprocPerNode"}, integerAt(spec, {"elasticPolicy", "nProcPerNode"}));
      number > 0)
    processes = std::to_string(number);
  if (!processes.empty() && processes != "auto") gang.variables["PET_NPROC_PER_NODE"] = processes;
  // A script that is started without torchrun reads these.
  if (!gang.firstHost.empty() && gang.firstHost[1] == "master") {
    int each = 1;
    if (!absl::SimpleAtoi(processes, &each)) each = 1;
    gang.variables["MASTER_ADDR"] = kFirstHost;
    gang.variables["MASTER_PORT"] = gang.variables["PET_MASTER_PORT"] =
        portOf(gang, "pytorchjob-port", kPort);
    gang.variables["RANK"] = kRank;
    gang.variables["WORLD_SIZE"] = each == 1 ? kNodes : std::to_string(std::min(gang.pods, kMaxPods) * each);
  }
  if (spec.contains("elasticPolicy"))
    remarks.note(
        "spec.elasticPolicy is not carried over: all pods start and restart together. Set gpu.minChips and "
        "gpu.maxChips to let Trimtab resize the job");
  remarks.noteOthers(spec, "spec", {"pytorchReplicaSpecs", "runPolicy", "nprocPerNode", "elasticPolicy"});
  return {gang};
}

std::vector<Gang> readTfJob(const Json& source, Remarks& remarks) {
  const Gang gang = readRoles(
      source, {"tfReplicaSpecs", "TensorFlow", "tensorflow", {"chief", "master", "worker"}}, remarks);
  if (!gang.firstHost.empty() && gang.firstHost[1] != "worker")
    remarks.note("TF_CONFIG lists only workers, so worker 0 does the chief's work");
  remarks.noteOthers(jsonAt(source, {"spec"}), "spec", {"tfReplicaSpecs", "runPolicy"});
  return {gang};
}

std::vector<Gang> readJaxJob(const Json& source, Remarks& remarks) {
  constexpr int kPort = 6666;
  Gang gang = readRoles(source, {"jaxReplicaSpecs", "JAX", "jax", {"worker"}}, remarks);
  gang.variables = {{"PYTHONUNBUFFERED", "1"},
                    {"COORDINATOR_ADDRESS", kFirstHost},
                    {"COORDINATOR_PORT", portOf(gang, "jaxjob-port", kPort)},
                    {"NUM_PROCESSES", kNodes},
                    {"PROCESS_ID", kRank}};
  remarks.noteOthers(jsonAt(source, {"spec"}), "spec", {"jaxReplicaSpecs", "runPolicy"});
  return {gang};
}

}  // namespace trimtab::cli
