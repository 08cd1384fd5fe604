#include "cli/convert/convert.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/manifests.h"
#include "base/yaml.h"
#include "tests/support/resources.h"

namespace trimtab::cli {
namespace {

using namespace test;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kTpuPod =
    "{spec: {nodeSelector: {cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, "
    "cloud.google.com/gke-tpu-topology: 4x4}, "
    "containers: [{name: proxy}, {name: t, resources: {limits: {google.com/tpu: 4}}}]}}";

Json specOf(const Converted& converted) {
  EXPECT_EQ(errorOf(api::readTrainingJobs(converted.manifests, "converted")), "no error");
  Json spec = yaml(converted.manifests)["spec"];
  spec.erase("template");
  return spec;
}

TEST(Convert, TakesAJobSetsSlicesAndListsWhatItLeaves) {
  const Converted converted = convert({"in",
                                       "{kind: JobSet, metadata: {name: s}, spec: {failurePolicy: "
                                       "{maxRestarts: 4}, successPolicy: {operator: All}, "
                                       "replicatedJobs: [{name: driver}, {name: slice, replicas: 2, "
                                       "template: {spec: {parallelism: 4, template: " +
                                           kTpuPod + "}}}]}}"},
                                      false)
                                  .value();
  EXPECT_EQ(specOf(converted), yaml("{retries: 4, trainerContainer: t, tpu: {chips: 32, slices: 2, topology: "
                                    "4x4, types: [tpu-v6e-slice]}}"));
  EXPECT_THAT(converted.notes, AllOf(Contains(HasSubstr("driver is not carried over")),
                                     Contains(HasSubstr("spec.successPolicy"))));
}

TEST(Convert, AddsUpAPyTorchJobsRolesInAListFromWindows) {
  const std::string role =
      "template: &pod {spec: {containers: [{name: pytorch, resources: {limits: {nvidia.com/gpu: '8'}}}]}}";
  const Converted converted =
      convert({"in",
               "\xEF\xBB\xBF# saved\r\n---\r\n---\r\nkind: List\r\nitems:\r\n- {kind: Service}\r\n- {kind: "
               "PyTorchJob, metadata: {name: p}, spec: {elasticPolicy: {}, "
               "pytorchReplicaSpecs: {Master: {" +
                   role + "}, Worker: {replicas: 3, template: *pod}}}}\r\n"},
              false)
          .value();
  EXPECT_EQ(specOf(converted), yaml("{framework: PyTorch, gpu: {chips: 32, chipsPerNode: 8}}"));
  EXPECT_THAT(converted.notes,
              AllOf(Contains(HasSubstr("spec.elasticPolicy")), Contains(HasSubstr("Service/: left out"))));
}

struct Jobs {
  std::vector<Json> jobs;
  std::vector<std::string> notes;

  const Json& spec() const { return jobs.back()["spec"]; }
  const Json& container() const { return spec()["template"]["spec"]["containers"][0]; }
  std::string variable(const char* name) const {
    return textAt(findItem(itemsAt(container(), {"env"}), "name", name), {"value"});
  }
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(jobs.size());
    for (const Json& job : jobs) all.push_back(textAt(job, {"metadata", "name"}));
    return all;
  }
};

Jobs converted(const std::string& text) {
  const auto result = convert({"in", text}, false);
  EXPECT_EQ(errorOf(result), "no error");
  EXPECT_EQ(errorOf(api::readTrainingJobs(result.value().manifests, "converted")), "no error");
  Jobs all{.notes = result->notes};
  const auto documents = parseYaml(result->manifests).value();
  for (const YamlDocument& document : documents) all.jobs.push_back(document.value);
  return all;
}

std::string refusal(const std::string& text) { return errorOf(convert({"in", text}, false)); }

std::string pod(const std::string& gpus, const std::string& container = "", const std::string& spec = "") {
  return "{spec: {" + spec + "containers: [{" + container +
         "name: c, resources: {limits: {nvidia.com/gpu: " + gpus + "}}}]}}";
}

std::string job(const std::string& spec, const char* kind = "Job") {
  return std::string("{kind: ") + kind + ", metadata: {name: run}, spec: {" + spec + "}}";
}

std::string fromField(const std::string& name, const std::string& key) {
  return "{name: " + name + ", valueFrom: {fieldRef: {fieldPath: \"metadata.annotations['" + key + "']\"}}}";
}

TEST(Convert, KeepsThePodsAndTheChipsOfEach) {
  EXPECT_EQ(converted(job("template: " + pod("4"))).spec()["gpu"], yaml("{chips: 4, chipsPerNode: 4}"));
  EXPECT_EQ(converted(job("parallelism: 4, template: " + pod("1"))).spec()["gpu"],
            yaml("{chips: 4, chipsPerNode: 1}"));
  EXPECT_EQ(converted(job("parallelism: 4, completions: 2, template: " + pod("2"))).spec()["gpu"]["chips"],
            4);
}

TEST(Convert, CountsOnlyTheTrainersChipsAndLeavesOthersInTheirContainers) {
  const Json spec =
      converted(
          job("parallelism: 2, template: {metadata: {annotations: {cloud.google.com/gke-tpu-slice-topology: "
              "2x2x2}}, spec: {containers: "
              "[{name: a, resources: &half {limits: {google.com/tpu: 2}}}, {name: b, resources: *half}]}}"))
          .spec();
  EXPECT_EQ(spec["tpu"], yaml("{chips: 4, topology: 2x2x2}"));
  EXPECT_EQ(spec["template"],
            yaml("{spec: {containers: [{name: a}, {name: b, resources: {limits: {google.com/tpu: 2}}}]}}"));
}

TEST(Convert, KeepsAQueueAndDropsOnlyTheSuspensionThatWasForIt) {
  const std::string spec = "spec: {suspend: true, template: " + pod("1") + "}}";
  const Json queued = converted(
                          "{kind: Job, metadata: {name: q, labels: {kueue.x-k8s.io/queue-name: r, "
                          "kueue.x-k8s.io/prebuilt-workload-name: w}}, " +
                          spec)
                          .jobs[0];
  EXPECT_EQ(queued["metadata"]["labels"], yaml("{kueue.x-k8s.io/queue-name: r}"));
  EXPECT_FALSE(queued["spec"].contains("suspend"));
  EXPECT_EQ(converted("{kind: Job, metadata: {name: q}, " + spec).spec()["suspend"], true);
}

TEST(Convert, RefusesACountThatIsNotANumberByName) {
  for (const std::string count : {"$N", "'16'", "1.5", "-1"}) {
    EXPECT_THAT(refusal(job("parallelism: " + count + ", template: " + pod("1"))),
                HasSubstr("spec.parallelism is"));
    EXPECT_THAT(refusal(job("backoffLimit: " + count + ", template: " + pod("1"))),
                HasSubstr("spec.backoffLimit is"));
    EXPECT_THAT(
        refusal(job("pytorchReplicaSpecs: {Worker: {replicas: " + count + ", template: " + pod("1") + "}}",
                    "PyTorchJob")),
        HasSubstr("spec.pytorchReplicaSpecs.Worker.replicas is"));
    EXPECT_THAT(refusal(job("replicatedJobs: [{name: w, replicas: " + count +
                                ", template: {spec: {template: " + pod("1") + "}}}]",
                            "JobSet")),
                HasSubstr("spec.replicatedJobs[0].replicas is"));
  }
  EXPECT_THAT(refusal(job("template: " + pod("$GPUS"))),
              HasSubstr("containers[0].resources.limits must give nvidia.com/gpu"));
}

TEST(Convert, RefusesWhatHasNoShape) {
  for (const char* spec : {"7", "{template: {spec: {containers: 3}}}", "{template: []}"})
    EXPECT_THAT(refusal(std::string("{kind: Job, spec: ") + spec + "}"),
                HasSubstr("spec.template.spec.containers must list"));
}

TEST(Convert, SendsOnePodWithoutChipsToCpus) {
  EXPECT_EQ(converted(job("template: {spec: {containers: [{name: c}]}}")).spec()["cpu"], Json::object());
  EXPECT_THAT(refusal(job("parallelism: 2, template: {spec: {containers: [{name: c}]}}")),
              HasSubstr("on CPUs has one pod"));
  EXPECT_THAT(refusal(job("template: {spec: {resourceClaims: [{name: g}], containers: [{name: c}]}}")),
              HasSubstr("resourceClaims"));
}

TEST(Convert, MakesAJobOfEachIndependentCompletion) {
  const Jobs sweep = converted(
      job("completionMode: Indexed, completions: 3, parallelism: 2, template: " +
          pod("2", "env: [" + fromField("SHARD", "batch.kubernetes.io/job-completion-index") + "], ")));
  EXPECT_THAT(sweep.names(), ElementsAre("run-0", "run-1", "run-2"));
  EXPECT_EQ(sweep.spec()["gpu"]["chips"], 2);
  EXPECT_EQ(sweep.variable("JOB_COMPLETION_INDEX"), "2");
  EXPECT_EQ(sweep.variable("SHARD"), "2");
  EXPECT_THAT(sweep.notes, Contains(HasSubstr("spec.parallelism is not carried over")));
}

TEST(Convert, PointsEverySpellingOfRankZeroAtItsNewHost) {
  const std::string env = "env: [" + fromField("SET", "jobset.sigs.k8s.io/jobset-name") + ", " +
                          fromField("ROLE", "jobset.sigs.k8s.io/replicatedjob-name") + ", " +
                          fromField("NODE", "jobset.sigs.k8s.io/job-index");
  for (const std::string host : {"run-w-0-0.run", "$(SET)-w-0-0.$(SET)", "${SET}-${ROLE}-0-0.$SET",
                                 "run-w-0-0.run.team.svc.cluster.local"}) {
    const Jobs set = converted(job(
        "replicatedJobs: [{name: w, replicas: 2, template: {spec: {template: " +
            pod("8", fmt::format("{0}, {{name: MASTER, value: '{1}'}}], args: ['--at={1}:1'], ", env, host)) +
            "}}}]",
        "JobSet"));
    EXPECT_EQ(set.variable("MASTER"), "$(TRIMTAB_COORDINATOR_HOST)") << host;
    EXPECT_EQ(set.container()["args"][0], "--at=$(TRIMTAB_COORDINATOR_HOST):1");
    EXPECT_EQ(set.variable("NODE"), "$(TRIMTAB_NODE_RANK)");
    EXPECT_THAT(set.notes,
                Not(Contains(AnyOf(HasSubstr("will not resolve"), HasSubstr("refers to the label")))));
  }
}

TEST(Convert, SaysWhichNamesAndLabelsItCannotKeep) {
  const Jobs gang = converted(job("completionMode: Indexed, completions: 2, parallelism: 2, template: " +
                                  pod("1",
                                      "args: [run-0.svc, run-1.svc, rerun-0.other], env: [" +
                                          fromField("A", "jobset.sigs.k8s.io/restart-attempt") + "], ",
                                      "subdomain: svc, ")));
  EXPECT_EQ(gang.container()["args"], yaml("[$(TRIMTAB_COORDINATOR_HOST), run-1.svc, rerun-0.other]"));
  EXPECT_THAT(gang.notes, AllOf(Contains(HasSubstr("run-1.svc, which will not resolve")),
                                Contains(HasSubstr("restart-attempt"))));
}

TEST(Convert, JoinsALeaderAndItsWorkers) {
  const Jobs set = converted(job("replicatedJobs: [{name: leader, template: {spec: {template: " + pod("8") +
                                     "}}}, {name: w, template: {spec: {parallelism: 3, template: " +
                                     pod("8", "args: [run-leader-0-0.run], ") + "}}}]",
                                 "JobSet"));
  EXPECT_EQ(set.spec()["gpu"]["chips"], 32);
  EXPECT_EQ(set.container()["args"][0], "$(TRIMTAB_COORDINATOR_HOST)");
  EXPECT_THAT(set.notes, Contains(HasSubstr("They differ at /spec/containers/0/args")));
}

TEST(Convert, GivesAPyTorchJobsScriptTheVariablesThatKubeflowWould) {
  const std::string role = "template: " + pod("2", "args: [--init=tcp://run-master-0:23456], ");
  const Jobs torch = converted(job(
      "nprocPerNode: '2', pytorchReplicaSpecs: {Master: {" + role + "}, Worker: {replicas: 2, " + role + "}}",
      "PyTorchJob"));
  EXPECT_EQ(torch.variable("MASTER_ADDR"), "$(TRIMTAB_COORDINATOR_HOST)");
  EXPECT_EQ(torch.variable("MASTER_PORT"), "23456");
  EXPECT_EQ(torch.variable("WORLD_SIZE"), "6");
  EXPECT_EQ(torch.variable("RANK"), "$(TRIMTAB_NODE_RANK)");
  EXPECT_EQ(torch.container()["args"][0], "--init=tcp://$(TRIMTAB_COORDINATOR_HOST):23456");
}

TEST(Convert, TakesTfJobsAndJaxJobs) {
  const std::string role = ": {replicas: 2, template: " + pod("1") + "}";
  const Jobs tf = converted(job("tfReplicaSpecs: {Worker" + role + ", Evaluator" + role + "}", "TFJob"));
  EXPECT_EQ(tf.spec()["framework"], "TensorFlow");
  EXPECT_EQ(tf.spec()["gpu"]["chips"], 2);
  EXPECT_THAT(tf.notes, Contains(HasSubstr("Evaluator is not carried over")));
  EXPECT_THAT(refusal(job("tfReplicaSpecs: {Worker" + role + ", PS" + role + "}", "TFJob")),
              HasSubstr("parameter servers"));
  const Jobs jax = converted(job("jaxReplicaSpecs: {Worker" + role + "}", "JAXJob"));
  EXPECT_EQ(jax.variable("COORDINATOR_ADDRESS"), "$(TRIMTAB_COORDINATOR_HOST)");
  EXPECT_EQ(jax.variable("PROCESS_ID"), "$(TRIMTAB_NODE_RANK)");
}

TEST(Convert, BuildsATrainJobFromItsRuntime) {
  const std::string trainJob =
      job(R"(runtimeRef: {name: torch}, initializer: {dataset: {storageUri: "hf://d"}},
    trainer: {numNodes: 3, command: [torchrun, a.py], resourcesPerNode: {limits: {nvidia.com/gpu: 2}}},
    runtimePatches: [{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: node, template: {spec: {template: {spec: {serviceAccountName: s}}}}}]}}}}])",
          "TrainJob");
  EXPECT_THAT(refusal(trainJob), HasSubstr("kubectl get clustertrainingruntime torch -o yaml"));
  const Jobs steps = converted(trainJob + R"(
---
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  mlPolicy: {numNodes: 1, torch: {}}
  template:
    spec:
      replicatedJobs:
      - name: data
        template:
          metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: dataset-initializer}}
          spec: {template: {spec: {containers: [{name: dataset-initializer, image: fetch}]}}}
      - name: node
        dependsOn: [{name: data, status: Complete}]
        template:
          metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}
          spec: {template: {spec: {containers: [{name: node, image: torch}]}}}
)");
  ASSERT_THAT(steps.names(), ElementsAre("run-data", "run"));
  EXPECT_EQ(
      steps.jobs[0]["spec"],
      yaml(
          R"({cpu: {}, template: {spec: {containers: [{name: dataset-initializer, image: fetch, env: [{name: STORAGE_URI, value: "hf://d"}]}]}}})"));
  EXPECT_EQ(
      steps.spec(),
      yaml("{framework: PyTorch, after: [run-data], gpu: {chips: 6, chipsPerNode: 2}, template: {spec: "
           "{serviceAccountName: s, containers: [{name: node, image: torch, command: [torchrun, a.py]}]}}}"));
}

TEST(Convert, KeepsPodsThatNameEachOtherTogetherWhateverTheirRetries) {
  const std::string indexed =
      "completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: 0, template: ";
  EXPECT_THAT(converted(job(indexed + pod("8", "", "subdomain: svc, "))).names(), ElementsAre("run"));
  EXPECT_THAT(converted(job(indexed + pod("8"))).names(), ElementsAre("run-0", "run-1"));
}

TEST(Convert, NeverJoinsSingleHostSlices) {
  const std::string pods =
      "completions: 2, parallelism: 2, template: {spec: {nodeSelector: {cloud.google.com/gke-tpu-topology: "
      "2x2}, containers: [{name: c, resources: {limits: {google.com/tpu: 4}}}]}}";
  EXPECT_THAT(converted(job("completionMode: Indexed, " + pods)).names(), ElementsAre("run-0", "run-1"));
  EXPECT_THAT(refusal(job(pods)), HasSubstr("single-host TPU slice"));
}

TEST(Convert, LeavesOutAStepOfSeveralPodsWithoutChipsAndSaysSo) {
  const Jobs all = converted(job(
      "replicatedJobs: [{name: prep, replicas: 2, template: {spec: {template: {spec: {containers: [{name: "
      "c}]}}}}}, {name: t, dependsOn: [{name: prep, status: Complete}], template: {spec: {template: " +
          pod("1") + "}}}]",
      "JobSet"));
  EXPECT_THAT(all.names(), ElementsAre("run"));
  EXPECT_THAT(all.notes, Contains(HasSubstr("run the replicated job prep first")));
}

TEST(Convert, RefusesStepsThatHaveNoNameToWaitFor) {
  const std::string step = "template: {spec: {template: " + pod("1") + "}}}";
  EXPECT_THAT(refusal("{kind: JobSet, metadata: {generateName: run-}, spec: {replicatedJobs: [{name: prep, " +
                      step + ", {name: t, dependsOn: [{name: prep, status: Complete}], " + step + "]}}"),
              HasSubstr("metadata.name is needed"));
}

TEST(Convert, SaysThatAReplicatedJobsExclusiveTopologyIsLeftOut) {
  const Jobs all =
      converted(job("replicatedJobs: [{name: t, template: {metadata: {annotations: "
                    "{alpha.jobset.sigs.k8s.io/exclusive-topology: rack}}, spec: {template: " +
                        pod("1") + "}}}]",
                    "JobSet"));
  EXPECT_THAT(all.notes, Contains(HasSubstr("exclusive-topology is not carried over")));
}

TEST(Convert, SaysThatMergedRolesCannotReadTheirNames) {
  const std::string role =
      ", template: {spec: {template: " +
      pod("1", "env: [" + fromField("ROLE", "jobset.sigs.k8s.io/replicatedjob-name") + "], ") + "}}}";
  EXPECT_THAT(
      converted(job("replicatedJobs: [{name: lead" + role + ", {name: w" + role + "]", "JobSet")).notes,
      Contains(HasSubstr("refers to the label jobset.sigs.k8s.io/replicatedjob-name")));
}

TEST(Convert, RewritesAHostInAUrlButNotInAPath) {
  const Jobs all = converted(job("pytorchReplicaSpecs: {Master: {template: " +
                                     pod("1", "args: [/c/run-master-0/x, 'tcp://run-master-0:1'], ") + "}}",
                                 "PyTorchJob"));
  EXPECT_EQ(all.container()["args"], yaml("[/c/run-master-0/x, 'tcp://$(TRIMTAB_COORDINATOR_HOST):1']"));
}

}  // namespace
}  // namespace trimtab::cli
