#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::Phase;
using testing::HasSubstr;
using testing::StartsWith;

std::string spec(const std::string& image = "v1", const std::string& rest = "work: {steps: 100000}") {
  return "gpu: {chips: 1}, checkpoint: {path: /c}, retries: 0, template: {spec: {containers: [{name: t, "
         "image: " +
         image + "}]}}, " + rest;
}

World running(std::int64_t nearStep = 100) {
  World world(spec(), {{"a", "machineType: g2-standard-8, nodeHourlyUSD: 1"},
                       {"b", "machineType: g2-standard-8, nodeHourlyUSD: 2"}});
  world.start();
  world.measure(1, 0.45, nearStep);
  return world;
}

World ended(int exitCode, std::int64_t nearStep = 99990) {
  World world = running(nearStep);
  world.endPods(exitCode);
  world.step();
  world.step(1min);
  return world;
}

void edit(World& world, const std::string& text) {
  world.job.spec = test::job(text).spec;
  ++world.job.meta.generation;
  world.step();
}

TEST(Edit, ThatLeavesThePodsAloneRestartsNothing) {
  World world = running();
  edit(world, spec("v1",
                   "work: {steps: 200000}, pools: [a], stallTimeout: 2h, overrides: [{accelerators: [tpu], "
                   "template: {spec: {hostNetwork: true}}}]"));
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_FALSE(world.status().live()->end);
  EXPECT_EQ(world.status().progress.totalSteps, 200000);
  EXPECT_EQ(world.status().measurements.size(), 1);
}

TEST(Edit, OfTheTemplateSavesAndRestartsInPlaceWithoutARetry) {
  World world = running();
  const Money spent = world.status().cost.meter.settled;
  edit(world, spec("v2"));
  EXPECT_EQ(world.reservation(), "a/1");
  EXPECT_THAT(world.condition("UpToDate"), StartsWith("Restarting"));
  world.completeMove();
  ASSERT_EQ(world.status().attempts.size(), 2);
  EXPECT_EQ(world.status().attempts[0].end, api::AttemptEnd::Edited);
  EXPECT_EQ(world.runsOn(), "a/1");
  EXPECT_EQ(world.status().failures, 0);
  EXPECT_GT(world.status().cost.meter.settled, spent);
  EXPECT_EQ(world.condition("UpToDate"), "");
}

TEST(Edit, ThatIsUndoneInTimeRestartsNothing) {
  World world = running();
  edit(world, spec("v2"));
  edit(world, spec("v1"));
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_FALSE(world.status().live()->end);
}

TEST(Edit, OfThePoolsMovesTheJobEvenToADearerOne) {
  World world = running();
  edit(world, spec("v1", "work: {steps: 100000}, pools: [b]"));
  world.completeMove();
  EXPECT_EQ(world.runsOn(), "b/1");
}

TEST(Edit, ThatCannotStartLeavesTheOldPodsRunning) {
  World world = running();
  edit(world, spec("v1", "work: {steps: 100000}, pools: [absent]"));
  world.step(1h);
  EXPECT_FALSE(world.status().live()->end);
  EXPECT_THAT(world.condition("UpToDate"), AllOf(StartsWith("CannotRestart"), HasSubstr("spec.pools")));
}

TEST(Edit, DropsMeasurementsOnlyWhenAStepIsOtherWork) {
  for (const std::string change : {"tokensPerStep: 4096", "flopsPerStep: 1e12"}) {
    World declared = running();
    edit(declared, spec("v1", "work: {steps: 100000, " + change + "}"));
    EXPECT_THAT(declared.status().measurements,
                testing::Each(testing::Field(&api::Measurement::samples, testing::Le(1))))
        << change;
  }

  for (const auto& [speed, kept] : {std::pair{1.05, true}, {3.0, false}}) {
    World world = running();
    world.job.status.measurements.push_back(
        {.accelerator = "nvidia-tesla-t4", .chips = 1, .stepsPerSecond = 0.1});
    edit(world, spec("v2"));
    world.completeMove();
    world.measure(speed, 0.45, 200);
    EXPECT_EQ(world.status().measurements.size(), kept ? 2 : 1) << speed;
  }
}

TEST(Edit, RunsAFailedJobAgainOnlyIfItMayMendIt) {
  World world = ended(1);
  ASSERT_EQ(world.status().phase, Phase::Failed);
  edit(world, spec("v1", "work: {steps: 100000}, ttlSecondsAfterFinished: 9999"));
  EXPECT_EQ(world.status().phase, Phase::Failed);
  edit(world, spec("v2"));
  world.start();
  EXPECT_EQ(world.status().phase, Phase::Running);
  EXPECT_EQ(world.status().attempts.size(), 2);
  EXPECT_EQ(world.condition("Failed"), "");
}

TEST(Edit, RunsAFinishedJobAgainOnlyForMoreSteps) {
  World world = ended(0);
  ASSERT_EQ(world.status().phase, Phase::Succeeded);
  edit(world, spec("v2"));
  EXPECT_EQ(world.status().phase, Phase::Succeeded);
  EXPECT_THAT(world.lastEvent("NotReopened"), HasSubstr("raise spec.work.steps"));
  edit(world, spec("v2", "work: {steps: 200000}"));
  world.start();
  EXPECT_EQ(world.status().phase, Phase::Running);
  EXPECT_LT(world.status().progress.done, 1);
}

TEST(Edit, RunsAJobAgainWhoseTrainerWasNotToldOfTheAddedSteps) {
  World world = ended(0, 100);
  EXPECT_THAT(world.condition("Succeeded"), HasSubstr("the last step seen was 103 of 100000"));
  edit(world, spec("v2"));
  world.start();
  EXPECT_EQ(world.status().live()->startStep, 103);
}

TEST(Edit, OfAFailedJobWaitsForADependencyThatRunsAgain) {
  const std::string rest = "after: [data]";
  World world(spec("v1", rest), {{"a", "machineType: g2-standard-8"}});
  world.seen.dependencies = {{"data", Dependency::State::Succeeded}};
  world.start();
  world.endPods(1);
  world.step();
  world.seen.dependencies = {{"data", Dependency::State::Unfinished}};
  edit(world, spec("v2", rest));
  EXPECT_THAT(world.condition("Placed"), StartsWith("WaitingForJobs"));
}

TEST(Edit, ThatQuotaCannotCoverLeavesTheOldPodsRunning) {
  const auto withCpus = [](const std::string& cpus) {
    return spec("v1, resources: {requests: {cpu: " + cpus + "}}");
  };
  World world(withCpus("2"), {{"a", "machineType: g2-standard-8"}});
  world.start();
  world.seen.clusters["local"].quota = {{"team", "requests.cpu", 16, 16}};
  edit(world, withCpus("6"));
  EXPECT_THAT(world.condition("UpToDate"), AllOf(StartsWith("CannotRestart"), HasSubstr("has 2 left")));
}

TEST(Edit, TakesBackARefusal) {
  World world(spec("v1", "pools: [absent]"), {{"a", "machineType: g2-standard-8"}});
  world.step();
  EXPECT_THAT(world.condition("Admitted"), HasSubstr("no AcceleratorPool has a name in spec.pools (absent)"));
  world.seen.dependencies = {{"data", Dependency::State::Unfinished}};
  edit(world, spec("v1", "after: [data]"));
  EXPECT_EQ(world.condition("Admitted"), "");
}

}  // namespace
}  // namespace trimtab::core
