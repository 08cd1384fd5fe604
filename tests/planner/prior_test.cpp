// The speed and memory that are expected before any measurement.
#include "core/planner/prior.h"

#include <gmock/gmock.h>

#include "core/planner/model_size.h"
#include "core/planner/network.h"
#include "core/planner/warnings.h"
#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using namespace test;
using testing::HasSubstr;

constexpr const char* kH100 = "nvidia-h100-80gb";
const std::string kWork = "work: {steps: 2000, tokensPerStep: 2097152, globalBatchSize: 512}, ";
const std::string k70B = kWork + "gpu: {chips: 32}, model: {parameters: 70B, precision: bf16}";

const Market kH100s{{"one", "machineType: a3-highgpu-1g, nodeHourlyUSD: 10, maxNodes: 64"},
                    {"eight", "machineType: a3-highgpu-8g, nodeHourlyUSD: 80, maxNodes: 64"}};

TEST(Network, MakesOneGpuNodesFarSlowerThanNvLinkNodesForALargeModel) {
  const Ranking ranking = kH100s.rank(job(k70B));
  EXPECT_EQ(ranking.choice()->placement.pool, "eight");
  EXPECT_GT(candidate(ranking, "one", 32).time, 3 * candidate(ranking, "eight", 32).time);
}

TEST(Network, HardlySlowsASmallModelOrAnAdapter) {
  for (const char* model : {"{parameters: 100M}", "{parameters: 8B, method: LoRA}"})
    EXPECT_LT(shareLostToNetwork(job(kWork + "gpu: {}, model: " + model).spec, {kH100, 8, 8}), 0.05) << model;
}

TEST(Network, DoesNotShrinkAJobWhoseModelIsUnknown) {
  const Market market{{"a100", "machineType: a2-highgpu-4g"}};
  EXPECT_EQ(
      market.rank(job("gpu: {chips: 16, minChips: 8}, work: {tokensPerStep: 262144, expectedRuntime: 10h}"))
          .choice()
          ->placement.chips,
      16);
}

TEST(Network, IsGpuDirectOnlyIfThePodAsksForItAndTheMachineHasIt) {
  const api::JobSpec plain = job(k70B).spec;
  for (const char* pod :
       {"metadata: {annotations: {networking.gke.io/interfaces: '[]'}}, spec: {containers: [{name: t}]}",
        "spec: {containers: [{name: t, resources: {limits: {vpc.amazonaws.com/efa: 4}}}]}"}) {
    const api::JobSpec direct = job(k70B + ", template: {" + pod + "}").spec;
    EXPECT_EQ(linkOf(direct, {kH100, 32, 4}), Link::GpuDirect);
    EXPECT_EQ(linkOf(direct, {kH100, 32, 32}), Link::Tcp);
    EXPECT_GT(expectedThroughput(direct, {kH100, 32, 4}), 1.2 * expectedThroughput(plain, {kH100, 32, 4}));
  }
  EXPECT_EQ(linkOf(plain, {kH100, 32, 4}), Link::Tcp);
  EXPECT_EQ(linkOf(plain, {kH100, 8}), Link::NvLink);
  EXPECT_EQ(linkOf(plain, {"nvidia-l4", 8}), Link::Pcie);
  EXPECT_EQ(linkOf(plain, {"tpu-v6e-slice", 64}), Link::Ici);
  EXPECT_EQ(linkOf(job("tpu: {chips: 64, slices: 2}").spec, {"tpu-v6e-slice", 64}), Link::Tcp);
}

TEST(Network, SendsTheGradientsTwiceRoundARing) {
  // Two bytes for each of a billion parameters go twice through half of a ring, at 80% of 25 Gbit/s.
  EXPECT_NEAR(communicationSeconds(job("gpu: {}, model: {parameters: 1B}").spec, {kH100, 2, 2}), 0.8, 1e-9);
}

TEST(ModelSize, ActiveParametersSetTheComputeAndAllOfThemTheMemory) {
  const api::JobSpec dense = job(kWork + "gpu: {}, model: {parameters: 47B}").spec;
  const api::JobSpec sparse = job(kWork + "gpu: {}, model: {parameters: 47B, activeParameters: 13B}").spec;
  EXPECT_DOUBLE_EQ(operationsPerStep(sparse).value() / operationsPerStep(dense).value(), 13.0 / 47);
  EXPECT_NEAR(expectedMemory(sparse, 16).minimum / expectedMemory(dense, 16).minimum, 1, 0.02);
}

TEST(ModelSize, OfASparseModelIsAnUpperBoundUntilItsActiveParametersAreGiven) {
  const api::JobSpec sparse = job(kWork + "gpu: {}, model: {parameters: 47B, architecture: Sparse}").spec;
  EXPECT_EQ(operationsPerStep(sparse),
            operationsPerStep(job(kWork + "gpu: {}, model: {parameters: 47B}").spec));
  EXPECT_THAT(modelWarning(sparse), HasSubstr("spec.model.activeParameters"));
}

TEST(ModelSize, WithOnlyItsOperationsIsATransformersIfItIsLarge) {
  const std::string work = "gpu: {}, work: {steps: 9, flopsPerStep: 1e15}, ";
  EXPECT_TRUE(isTransformer(job(work + "model: {parameters: 8B}").spec));
  EXPECT_THAT(modelWarning(job(work + "model: {parameters: 25M}").spec),
              HasSubstr("not to be a transformer"));
}

TEST(ModelSize, IsNotGuessedWhereTokensDoNotDescribeTheWork) {
  for (const auto& [spec, cure] : std::map<std::string, std::string>{
           {kWork + "model: {parameters: 25M, architecture: Convolutional}", "spec.work.flopsPerStep"},
           {"model: {parameters: 25M}, work: {steps: 9, tokensPerStep: 1024, globalBatchSize: 1024}",
            "spec.work.flopsPerStep"}}) {
    const api::TrainingJob unknown = job("gpu: {chips: 16}, " + spec);
    EXPECT_EQ(kH100s.rank(unknown).choice()->speed.source, api::SpeedSource::Unknown) << spec;
    EXPECT_THAT(whyLengthIsUnknown(unknown.spec), HasSubstr(cure));
  }
}

TEST(ModelSize, FlopsPerStepGivesTheLengthOfAnyModel) {
  const auto hours = [](const std::string& flops) {
    const Ranking ranking = kH100s.rank(
        job("gpu: {chips: 1}, model: {architecture: Convolutional}, work: {steps: 112590, flopsPerStep: " +
            flops + "}"));
    EXPECT_EQ(ranking.choice()->speed.source, api::SpeedSource::Estimated);
    return inHours(ranking.choice()->time - ranking.choice()->delay);
  };
  // This is ResNet-50 for 90 epochs of ImageNet.
  EXPECT_THAT(hours("2.5e13"), testing::AllOf(testing::Gt(2), testing::Lt(10)));
  EXPECT_NEAR(hours("5e13"), 2 * hours("2.5e13"), 0.01);
}

TEST(ModelSize, MemoryIncludesTheActivationsOfLongSequences) {
  const auto refusal = [](const std::string& batch) {
    return candidate(kH100s.rank(job("gpu: {chips: 16}, model: {parameters: 70B}, work: {steps: 9, "
                                     "tokensPerStep: 2097152, globalBatchSize: " +
                                     batch + "}")),
                     "eight", 16)
        .rejected;
  };
  EXPECT_EQ(refusal("512"), "");
  EXPECT_THAT(refusal("16"), HasSubstr("activations of 131072-token sequences"));
}

TEST(Measurements, HoldOnlyForTheNodesTheyWereMadeOnUnlessTheyDoNotSay) {
  api::TrainingJob measured = job(k70B);
  measured.status.measurements = {{.accelerator = kH100, .chips = 32, .stepsPerSecond = 0.01, .nodes = 4}};
  const Ranking ranking = kH100s.rank(measured);
  EXPECT_EQ(candidate(ranking, "eight", 32).speed.source, api::SpeedSource::Measured);
  EXPECT_EQ(candidate(ranking, "one", 32).speed.source, api::SpeedSource::Estimated);
  EXPECT_LT(candidate(ranking, "one", 32).speed.stepsPerSecond, 0.005);
  measured.status.measurements[0].nodes = 0;
  EXPECT_EQ(candidate(kH100s.rank(measured), "eight", 32).speed.stepsPerSecond, 0.01);
}

}  // namespace
}  // namespace trimtab::planner
