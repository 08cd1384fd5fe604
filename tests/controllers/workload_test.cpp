#include "controllers/workload.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/pod_template.h"
#include "controllers/placeholder_objects.h"
#include "core/capacity/providers.h"
#include "core/planner/fit.h"
#include "tests/support/resources.h"

namespace trimtab::controllers {
namespace {

using test::yaml;
using testing::HasSubstr;

constexpr const char* kGpus = "machineType: a2-highgpu-4g";
constexpr const char* kSlice = "machineType: ct6e-standard-4t, topology: 2x4, capacity: Spot";

Result<Json> build(const std::string& jobSpec, const char* poolSpec, int chips) {
  const planner::Pool pool = core::resolvePool(test::pool("p", poolSpec));
  api::Attempt attempt{.number = 3, .placement = planner::placementIn(pool, chips)};
  for (int node = 1; node <= attempt.placement.nodes; ++node)
    attempt.nodeNames.push_back("n" + std::to_string(node));
  return batchJobFor(test::job(jobSpec), pool, attempt);
}

Json podSpec(const std::string& jobSpec, const char* poolSpec, int chips) {
  return build(jobSpec, poolSpec, chips).value()["spec"]["template"]["spec"];
}

std::string variable(const Json& pod, const char* name) {
  return textAt(findItem(itemsAt(pod["containers"][0], {"env"}), "name", name), {"value"});
}

std::vector<std::string> tolerated(const Json& pod) {
  std::vector<std::string> keys;
  for (const Json& toleration : pod["tolerations"]) keys.push_back(toleration["key"]);
  return keys;
}

TEST(Workload, ForAComputeClassSelectsOnlyWhatGkeAllowsBesideIt) {
  const Json pod = build("gpu: {}", "computeClass: c, machineType: a2-highgpu-4g, capacity: Spot", 4)
                       .value()["spec"]["template"];
  EXPECT_EQ(pod["spec"]["nodeSelector"], yaml("{cloud.google.com/compute-class: c}"));
  EXPECT_FALSE(pod["spec"].contains("affinity"));
  EXPECT_THAT(tolerated(pod["spec"]),
              testing::ElementsAre("nvidia.com/gpu", api::kSpotLabel, api::kComputeClassLabel));
  EXPECT_FALSE(pod["metadata"]["annotations"].contains("cluster-autoscaler.kubernetes.io/safe-to-evict"));

  const Json host = podSpec("tpu: {}", "computeClass: c, machineType: ct6e-standard-4t, topology: 2x4", 8);
  EXPECT_EQ(host["nodeSelector"].size(), 3);
  EXPECT_EQ(
      host["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]["topologyKey"],
      api::kNodePoolLabel);
}

TEST(Workload, ForKarpenterNamesTheMachineAndForbidsDisruption) {
  const char* spec =
      "machineType: g6.xlarge, accelerator: nvidia-l4, chipsPerNode: 1, capacity: Spot, nodeSelector: "
      "{karpenter.sh/nodepool: gpu}";
  const api::AcceleratorPool pool = test::pool("p", spec);
  for (const Json& pod : {build("gpu: {}", spec, 1).value()["spec"]["template"],
                          placeholderFor(pool.meta, core::resolvePool(pool), "name", "", "pause")}) {
    EXPECT_EQ(pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
    EXPECT_EQ(pod["spec"]["nodeSelector"], yaml("{karpenter.sh/nodepool: gpu, karpenter.sh/capacity-type: "
                                                "spot, node.kubernetes.io/instance-type: g6.xlarge}"));
    EXPECT_FALSE(pod["spec"].contains("affinity"));
  }
}

TEST(Workload, SelectsFlexStartOrItsReservation) {
  EXPECT_EQ(podSpec("gpu: {}", "machineType: a2-highgpu-4g, capacity: FlexStart",
                    4)["nodeSelector"][api::kFlexStartLabel],
            "true");
  EXPECT_TRUE(hasAll(
      labelsAt(
          podSpec("gpu: {}",
                  "machineType: a2-highgpu-4g, capacity: Reserved, reservation: {name: r, project: p}", 4),
          {"nodeSelector"}),
      {{"cloud.google.com/reservation-name", "r"},
       {"cloud.google.com/reservation-project", "p"},
       {"cloud.google.com/reservation-affinity", "specific"}}));
}

TEST(Workload, ForOnDemandGpus) {
  const Json pod = podSpec("gpu: {}", kGpus, 2);
  EXPECT_EQ(pod["nodeSelector"],
            yaml("{cloud.google.com/gke-nodepool: p, cloud.google.com/gke-accelerator: nvidia-tesla-a100}"));
  EXPECT_THAT(tolerated(pod), testing::ElementsAre("nvidia.com/gpu", api::kHoldTaint));
  EXPECT_EQ(pod["containers"][0]["resources"],
            yaml("{requests: {nvidia.com/gpu: '2'}, limits: {nvidia.com/gpu: '2'}}"));
  EXPECT_FALSE(pod.contains("subdomain"));
}

TEST(Workload, ForASpotSlice) {
  const std::string spec =
      "tpu: {}, template: {spec: {containers: [{name: t, resources: {limits: {nvidia.com/gpu: 8, cpu: "
      "2}}}]}}";
  const Json pod = podSpec(spec, kSlice, 8);
  EXPECT_EQ(pod["nodeSelector"],
            yaml("{cloud.google.com/gke-nodepool: p, cloud.google.com/gke-tpu-accelerator: tpu-v6e-slice, "
                 "cloud.google.com/gke-tpu-topology: 2x4, cloud.google.com/gke-spot: 'true'}"));
  EXPECT_THAT(tolerated(pod),
              testing::ElementsAre("google.com/tpu", "cloud.google.com/gke-spot", api::kHoldTaint));
  EXPECT_EQ(pod["containers"][0]["resources"]["limits"], yaml("{google.com/tpu: '4', cpu: 2}"));
  const std::string stem = pod["subdomain"];
  EXPECT_EQ(serviceFor(test::job(spec))["metadata"]["name"], stem);
  EXPECT_EQ(variable(pod, "TPU_WORKER_HOSTNAMES"), stem + "-3-0." + stem + "," + stem + "-3-1." + stem);
}

TEST(Workload, IsAGatedGangThatTheJobControllerNeverRepairs) {
  Json spec = build("gpu: {}, checkpoint: {path: /c, saveTime: 5m}", kGpus, 8).value()["spec"];
  const Json pod = spec["template"];
  spec.erase("template");
  EXPECT_EQ(spec, yaml("{completionMode: Indexed, completions: 2, parallelism: 2, backoffLimit: 0}"));
  EXPECT_EQ(pod["spec"]["restartPolicy"], "Never");
  EXPECT_EQ(pod["spec"]["terminationGracePeriodSeconds"], 300);
  EXPECT_EQ(pod["spec"]["schedulingGates"], yaml("[{name: trimtab.dev/gang}]"));
  EXPECT_EQ(pod["metadata"]["finalizers"], yaml("[trimtab.dev/outcome]"));
  EXPECT_EQ(pod["metadata"]["labels"]["trimtab.dev/job"], "job");
}

TEST(Workload, PinsEachOfTheUsersAffinityTermsToTheHeldNodes) {
  const Json pod = podSpec(
      "gpu: {}, template: {spec: {containers: [{name: t}], affinity: {nodeAffinity: "
      "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: "
      "[mine]}]}}}}}",
      kGpus, 8);
  EXPECT_EQ(
      pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"],
      yaml("[{matchExpressions: [mine], matchFields: [{key: metadata.name, operator: In, values: [n1]}]},"
           " {matchExpressions: [mine], matchFields: [{key: metadata.name, operator: In, values: [n2]}]}]"));
}

TEST(Workload, KeepsTheTrainerContractAheadOfTheTrainersOwnVariables) {
  const Json pod = podSpec(
      "gpu: {}, work: {globalBatchSize: 64}, checkpoint: {path: '/c/$(HOME)'}, "
      "template: {spec: {containers: [{name: t, env: [{name: MINE, value: x}]}]}}",
      kGpus, 8);
  for (const auto& [name, value] : Labels{{"TRIMTAB_CHECKPOINT_PATH", "/c/$$(HOME)"},
                                          {"TRIMTAB_ATTEMPT", "3"},
                                          {"TRIMTAB_ACCELERATOR", "gpu"},
                                          {"TRIMTAB_CHIPS", "8"},
                                          {"TRIMTAB_BATCH_PER_CHIP", "8"},
                                          {"TRIMTAB_NODES", "2"}}) {
    EXPECT_EQ(variable(pod, name.c_str()), value);
  }
  EXPECT_EQ(pod["containers"][0]["env"].back()["name"], "MINE");
}

TEST(Workload, GivesEachFrameworkItsLaunchVariables) {
  const Json torch = podSpec("gpu: {}, framework: PyTorch", kGpus, 8);
  EXPECT_EQ(variable(torch, "PET_NPROC_PER_NODE"), "4");
  EXPECT_EQ(variable(torch, "PET_MASTER_ADDR") + ":" + variable(torch, "PET_MASTER_PORT"),
            variable(torch, "TRIMTAB_COORDINATOR"));
  EXPECT_EQ(variable(podSpec("gpu: {}, framework: JAX", kGpus, 8), "JAX_COORDINATOR_ADDRESS"),
            variable(torch, "TRIMTAB_COORDINATOR"));
  EXPECT_EQ(
      variable(podSpec("gpu: {}, framework: TensorFlow", kGpus, 1), "TF_CONFIG"),
      R"x({"cluster":{"worker":["localhost:29500"]},"task":{"type":"worker","index":$(TRIMTAB_NODE_RANK)}})x");
}

TEST(Workload, LetsTorchrunWaitOutTheSaveAndTellsMaxTextItsPeers) {
  EXPECT_EQ(variable(podSpec("gpu: {}, framework: PyTorch, checkpoint: {path: /c, saveTime: 5m}", kGpus, 8),
                     "TORCH_ELASTIC_SHUTDOWN_TIMEOUT"),
            "300");
  const Json pod = podSpec("gpu: {}, framework: JAX", kGpus, 8);
  EXPECT_EQ(variable(pod, "JAX_COORDINATOR_IP") + ":" + variable(pod, "JAX_COORDINATOR_PORT"),
            variable(pod, "TRIMTAB_COORDINATOR"));
  EXPECT_EQ(variable(pod, "NNODES"), "2");
  EXPECT_EQ(variable(pod, "NODE_RANK"), "$(TRIMTAB_NODE_RANK)");
  // MaxText takes that variable as a sign of GPUs.
  EXPECT_EQ(variable(podSpec("tpu: {}, framework: JAX", kSlice, 8), "JAX_COORDINATOR_IP"), "");
}

TEST(Workload, GivesTpu7xItsProcessAddresses) {
  const Json pod = podSpec("tpu: {}", "machineType: tpu7x-standard-4t, topology: 2x2x2", 8);
  EXPECT_THAT(variable(pod, "TPU_PROCESS_ADDRESSES"),
              testing::MatchesRegex(".*-3-0\\..*:8471,.*-3-1\\..*:8471"));
}

TEST(Workload, HasRoomySharedMemoryUnlessTheUserMountsTheirOwn) {
  EXPECT_EQ(podSpec("gpu: {}", kGpus, 1)["volumes"],
            yaml("[{name: trimtab-shm, emptyDir: {medium: Memory}}]"));
  const Json own = podSpec(
      "gpu: {}, template: {spec: {containers: [{name: t, volumeMounts: [{name: mine, mountPath: "
      "/dev/shm}]}]}}",
      kGpus, 1);
  EXPECT_EQ(own["containers"][0]["volumeMounts"].size(), 1);
  EXPECT_FALSE(own.contains("volumes"));
}

TEST(Workload, EquipsOnlyTheNamedTrainer) {
  const Json pod = podSpec(
      "gpu: {}, trainerContainer: b, template: {spec: {containers: [{name: a}, {name: b}]}}", kGpus, 1);
  EXPECT_EQ(pod["containers"][0], yaml("{name: a}"));
  EXPECT_TRUE(pod["containers"][1].contains("resources"));
}

TEST(Workload, TurnsATemplateOfTheWrongShapeIntoAnError) {
  for (const char* part : {"tolerations: none", "nodeSelector: [a]", "affinity: 7"}) {
    EXPECT_THAT(
        test::errorOf(build(std::string("gpu: {}, template: {spec: {containers: [{name: t}], ") + part + "}}",
                            kGpus, 1)),
        HasSubstr("must be"));
  }
}

TEST(Overrides, MergeInOrderAndListsByName) {
  const api::JobSpec spec = test::job(R"(tpu: {},
      template: {spec: {hostIPC: true, containers: [{name: t, image: cuda, args: [a, b], env: [{name: A, value: '1'}]}, {name: proxy}]}},
      overrides: [{accelerators: [gpu], template: {spec: {containers: [{name: t, image: wrong}]}}},
                  {accelerators: [tpu], template: {spec: {hostIPC: null, containers: [{name: t, image: tpu, args: [c], env: [{name: B, value: '2'}]}]}}},
                  {accelerators: [tpu7x], template: {spec: {containers: [{name: t, image: ironwood}, {name: proxy, $patch: delete}]}}}])")
                                .spec;
  EXPECT_EQ(api::templateFor(spec, "tpu7x"),
            yaml("spec: {containers: [{name: t, image: ironwood, args: [c], env: "
                 "[{name: A, value: '1'}, {name: B, value: '2'}]}]}"));
}

TEST(Names, AreLegalAndDistinctWhateverTheJobIsCalled) {
  const std::string longest(253, 'a');
  for (const std::string& name : {std::string("llama-3.1"), std::string("8b-llama"), longest}) {
    EXPECT_THAT(api::batchJobName({.name = name, .uid = "1"}, 99999) + "-16383",
                testing::MatchesRegex("[a-z][-a-z0-9]{1,62}"));
    EXPECT_NE(api::stemOf({.name = name, .uid = "1"}), api::stemOf({.name = name, .uid = "2"}));
  }
  EXPECT_EQ(api::jobLabelValue(longest).size(), 63);
  EXPECT_NE(api::jobLabelValue(longest), api::jobLabelValue(longest.substr(1) + "b"));
}

}  // namespace
}  // namespace trimtab::controllers
