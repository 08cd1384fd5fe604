// What the operator learns of jobs and pools, and what it tells a job's owner.
#include "tests/reconciler/cloud_fixture.h"

namespace trimtab::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

using Estimates = CloudTest;

std::string weekLong(const std::string& interval) {
  return "gpu: {chips: 16}, work: {steps: 600000, expectedRuntime: 167h}, checkpoint: {path: /c, interval: " +
         interval + "}";
}

TEST_F(Estimates, AMeasurementKeepsItsNodesAndAGangCountsForMoreRisk) {
  addPool("spot", "machineType: a3-highgpu-8g, capacity: Spot");
  for (int node = 0; node < 2; ++node) addNode("spot");
  submit("job", weekLong("10m"));
  run(20min);
  EXPECT_EQ(status("job").measurements.at(0).nodes, 2);
  EXPECT_NEAR(poolStatus("spot").history.exposure, 1.19, 0.01);
}

TEST_F(Estimates, AJobIsToldOfACostlyCheckpointIntervalUntilItIsChanged) {
  addPool("spot", "machineType: a3-highgpu-8g, capacity: Spot");
  for (int node = 0; node < 2; ++node) addNode("spot");
  submit("job", weekLong("6h"));
  run(20min);
  EXPECT_THAT(condition(status("job").conditions, "CheckpointCostly"),
              AllOf(StartsWith("IntervalTooLong"), HasSubstr("instead of every 6h would save about $")));
  edit("job", weekLong("30m"));
  run(20min);
  EXPECT_EQ(condition(status("job").conditions, "CheckpointCostly"), "");
}

TEST_F(Estimates, TheDeadlineIsLessSureWhileThePoolRefusesAndSureOnceItsNodesAreHeld) {
  addPool("p", "machineType: a3-highgpu-8g");
  submit("job", weekLong("10m") + ", goal: {deadline: 200h}");
  run();
  const double atFirst = status("job").deadlineProbability.value();
  for (const auto& [name, pod] : pods)
    reconciler.apply(Changed<AutoscalerEvent>{{name, pod.uid, "FailedScaleUp", "GCE out of resources", now}});
  run(20s);
  EXPECT_LT(status("job").deadlineProbability.value(), atFirst - 0.05);
  EXPECT_GT(poolStatus("p").history.outOfStockHours, 0);
  for (int node = 0; node < 2; ++node) addNode("p");
  run(30min);
  EXPECT_EQ(status("job").deadlineProbability, 0.99);
}

TEST_F(Estimates, TheDeadlineIsNotPromisedToAJobThatIsEndlessSuspendedOrShortOfMoney) {
  measures = false;
  addPool("p", "machineType: a3-highgpu-8g");
  submit("endless", "gpu: {chips: 8}, goal: {deadline: 200h}");
  submit("suspended", weekLong("10m") + ", suspend: true, goal: {deadline: 200h}");
  submit("poor", weekLong("10m") + ", goal: {deadline: 200h, budgetUSD: 1000}");
  run();
  EXPECT_THAT(condition(status("endless").conditions, "DeadlineAtRisk"), StartsWith("LengthUnknown"));
  EXPECT_FALSE(status("endless").deadlineProbability);
  EXPECT_FALSE(status("suspended").deadlineProbability);
  EXPECT_EQ(status("poor").deadlineProbability, 0);
}

TEST_F(Estimates, CapacityAdviceIsKeptOnlyWhileItCanBeRead) {
  addPool("spot", "machineType: a3-highgpu-8g, capacity: Spot");
  run();
  reconciler.apply(CapacityAdviceRead{"spot-uid", api::CapacityAdvice{0.2, 600}});
  run();
  EXPECT_EQ(poolStatus("spot").history.advice, (api::CapacityAdvice{0.2, 600}));
  reconciler.apply(CapacityAdviceRead{"spot-uid"});
  run();
  EXPECT_FALSE(poolStatus("spot").history.advice);
}

}  // namespace
}  // namespace trimtab::core
