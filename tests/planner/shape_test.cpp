// How a job's chips are spread over nodes, and when it goes to CPUs.
#include <gmock/gmock.h>

#include "core/planner/preferences.h"
#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using namespace test;
using testing::HasSubstr;

const Market kMarket{{"one", "machineType: g2-standard-8, nodeHourlyUSD: 0.9"},
                     {"four", "machineType: g2-standard-48, nodeHourlyUSD: 4"},
                     {"cpu", "machineType: n2-standard-16"},
                     {"cpu-spot", "machineType: n2-standard-16, capacity: Spot"}};

api::Placement chosen(const api::TrainingJob& trainingJob) {
  const Ranking ranking = kMarket.rank(trainingJob);
  return ranking.choice() == nullptr ? api::Placement{} : ranking.choice()->placement;
}

std::string onCpus(const std::string& requests) {
  return "cpu: {}, template: {spec: {containers: [{name: c, resources: {requests: {" + requests + "}}}]}}";
}

TEST(Shape, HasTheFewestNodesUnlessTheJobChooses) {
  EXPECT_EQ(chosen(job("gpu: {chips: 4}")).nodes, 1);
  EXPECT_EQ(chosen(job("framework: PyTorch, gpu: {chips: 4}")).nodes, 1);
  EXPECT_EQ(chosen(job("gpu: {chips: 4, chipsPerNode: 1}")).nodes, 4);
  EXPECT_EQ(chosen(job("gpu: {chips: 4}, pools: [one]")).pool, "one");
  const api::TrainingJob pairs = job("gpu: {chips: 4, chipsPerNode: 2}");
  EXPECT_EQ(chosen(pairs).nodes, 2);
  EXPECT_THAT(candidate(kMarket.rank(pairs), "one", 4).rejected, HasSubstr("spec.gpu.chipsPerNode is 2"));
}

TEST(Shape, OfAJobOfNoFrameworkStaysOnePodHoweverCheapSpotIs) {
  const Market market{{"one", "machineType: g2-standard-8, capacity: Spot, nodeHourlyUSD: 0.1"},
                      {"four", "machineType: g2-standard-48, nodeHourlyUSD: 4"}};
  const std::string spec = "gpu: {chips: 4}, checkpoint: {path: /c}";
  EXPECT_EQ(market.rank(job(spec)).choice()->placement.nodes, 1);
  EXPECT_EQ(market.rank(job(spec + ", framework: PyTorch")).choice()->placement.nodes, 4);
}

TEST(Shape, ThatSplitsAJobOfNoFrameworkIsWarnedOf) {
  const auto warning = [](const std::string& spec) {
    const api::TrainingJob split = job("pools: [one], " + spec);
    return splitWarning(split.spec, chosen(split));
  };
  EXPECT_THAT(warning("gpu: {chips: 4}"), HasSubstr("over 4 pods"));
  EXPECT_EQ(warning("gpu: {chips: 4, chipsPerNode: 1}"), "");
  EXPECT_EQ(warning("gpu: {chips: 4}, framework: JAX"), "");
}

TEST(Shape, WithChipsPerNodeThatDoNotDivideIsRefused) {
  EXPECT_THAT(errorOf(api::readTrainingJobs(jobManifest("gpu: {chips: 4, chipsPerNode: 3}"), "in")),
              HasSubstr("spec.gpu.chipsPerNode"));
}

TEST(Cpus, TakeNoFields) {
  EXPECT_THAT(errorOf(api::readTrainingJobs(jobManifest("cpu: {chips: 4}"), "in")),
              HasSubstr("spec.cpu.chips"));
}

TEST(Cpus, AreSpotFirstAndPaidForByTheLargerRequest) {
  const api::Placement small = chosen(job(onCpus("cpu: 2, memory: 1Gi")));
  EXPECT_EQ(small.pool, "cpu-spot");
  EXPECT_EQ(small.nodes, 1);
  EXPECT_GT(chosen(job(onCpus("cpu: 2, memory: 32Gi"))).hourly, small.hourly * 2);
  EXPECT_EQ(chosen(job(onCpus("cpu: 64"))).pool, "");
}

TEST(Cpus, TakeAJobThatAllowsBothOnlyOnceItLeavesItsChipsIdle) {
  api::TrainingJob both =
      job("gpu: {chips: 1}, checkpoint: {path: /c}, work: {steps: 100000, expectedRuntime: 10h}, " +
          onCpus("cpu: 2"));
  EXPECT_EQ(chosen(both).pool, "one");
  both.status.measurements = {
      {.accelerator = "nvidia-l4", .chips = 1, .stepsPerSecond = 2, .compute = 0, .samples = 5}};
  both.status.measurements[0].chipsIdle = true;
  EXPECT_EQ(chosen(both).pool, "cpu-spot");
}

}  // namespace
}  // namespace trimtab::planner
