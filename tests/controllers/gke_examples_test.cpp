// The pods that the jobs in examples/gke get.
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "controllers/workload.h"
#include "core/capacity/providers.h"
#include "core/planner/fit.h"
#include "tests/support/resources.h"

namespace trimtab::controllers {
namespace {

using testing::HasSubstr;

api::TrainingJob example(const std::string& name) {
  const std::string text = readFile(TRIMTAB_SOURCE_DIR "/examples/gke/" + name).value();
  return api::readTrainingJobs(text, name).value().at(0);
}

Json podOn(const std::string& machineType) {
  const planner::Pool pool = core::resolvePool(test::pool("p", "machineType: " + machineType));
  const api::Attempt attempt{.number = 1, .placement = planner::placementIn(pool, 16)};
  return batchJobFor(example("gpudirect.yaml"), pool, attempt).value()["spec"]["template"];
}

TEST(GkeExamples, KeepTheirCheckpointsInTheBucket) {
  const api::TrainingJob job = example("bucket.yaml");
  const api::PodNeeds& needs = job.spec.needsOn("nvidia-l4");
  EXPECT_THAT(needs.checkpointPlace, HasSubstr("my-project-checkpoints/bucket"));
  EXPECT_EQ(needs.ephemeralVolume, "");
}

TEST(GkeExamples, GiveEachMachineItsOwnNetwork) {
  for (const auto& [machineType, network, script] :
       {std::tuple{"a3-megagpu-8g", "vpc8", "nccl-env-profile.sh"},
        {"a3-ultragpu-8g", "rdma-7", "set_nccl_env.sh"}}) {
    Json pod = podOn(machineType);
    const Labels annotations = labelsAt(pod, {"metadata", "annotations"});
    EXPECT_EQ(annotations.at("gke-gcsfuse/volumes"), "true");
    EXPECT_EQ(parseJson(annotations.at("networking.gke.io/interfaces")).value().at(8).at("network"), network);
    Json& trainer = pod["spec"]["containers"][0];
    EXPECT_THAT(dumpJson(trainer["command"]), HasSubstr(script));
    EXPECT_EQ(trainer["args"][0], "train.py");
    EXPECT_THAT(dumpJson(trainer["volumeMounts"]),
                testing::AllOf(HasSubstr("/checkpoints"), HasSubstr("/dev/shm")));
    EXPECT_EQ(api::chipsOf(pod["spec"]), 8);
  }
  EXPECT_TRUE(api::isSidecar(podOn("a3-megagpu-8g")["spec"]["initContainers"][0]));
  EXPECT_FALSE(podOn("a3-ultragpu-8g")["spec"].contains("initContainers"));
}

}  // namespace
}  // namespace trimtab::controllers
