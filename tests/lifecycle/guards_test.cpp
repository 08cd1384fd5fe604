#include <nlohmann/json.hpp>

#include "core/planner/moves.h"
#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using testing::HasSubstr;
using testing::StartsWith;

World running(const std::string& more = "") {
  World world(
      "gpu: {chips: 2, maxChips: 8}, work: {steps: 36000, expectedRuntime: 10h}, checkpoint: {path: /c}" +
          more,
      {{"p", "machineType: g2-standard-8"}});
  world.start();
  return world;
}

void read(World& world, std::int64_t step, Duration later = 1min) {
  world.seen.sample =
      MetricsSample{world.status().attempts.back().number, world.now + later, step, 1.0, 1.0, 0.5};
  world.step(later);
}

TEST(Stall, IsOnlyReportedWithoutATimeoutAndNeverGrowsTheJob) {
  World world = running();
  world.measure(1, 0.4, 100);
  read(world, 103, 3min);
  world.job.spec.goal.within = 6h;
  for (int minute = 0; minute < 30; ++minute) {
    read(world, 103);
    ASSERT_EQ(world.reservation(), "nothing");
  }
  EXPECT_THAT(world.condition("Stalled"), HasSubstr("set spec.stallTimeout"));
  EXPECT_FALSE(world.status().live()->end);

  read(world, 104);
  EXPECT_EQ(world.condition("Stalled"), "");
  EXPECT_THAT(world.reservation(), StartsWith("p/"));
}

TEST(Stall, RestartsTheAttemptAtItsTimeoutButNotForMissingReadings) {
  World world = running(", stallTimeout: 10m");
  world.measure(1, 0.4, 100);
  world.step(1h);
  read(world, 3700);
  read(world, 3700, 9min);
  EXPECT_FALSE(world.status().live()->end);

  read(world, 3700);
  EXPECT_TRUE(actionIn<StopAttempt>(world.last));
  world.endPods(0);
  world.step();
  EXPECT_EQ(world.status().attempts.back().end, AttemptEnd::Stalled);
  EXPECT_EQ(world.status().failures, 1);
}

void readChips(World& world, std::optional<double> compute, std::optional<double> busy, int minutes) {
  for (int minute = 0; minute < minutes; ++minute) {
    world.seen.sample = {.attempt = 1, .at = world.now + 1min, .compute = compute, .busy = busy};
    world.step(1min);
  }
}

TEST(Stall, IsSeenInIdleChipsWithNoGaugeButNotInFp32WorkOrInSilence) {
  World world = running(", stallTimeout: 10m");
  readChips(world, 0, 0.9, 30);
  readChips(world, 0, std::nullopt, 30);
  readChips(world, 0, 0, 9);
  readChips(world, std::nullopt, std::nullopt, 30);
  readChips(world, 0, 0, 10);
  EXPECT_FALSE(world.status().live()->end);
  EXPECT_THAT(world.condition("Profiled"), StartsWith("NotAdvancing"));
  readChips(world, 0, 0, 1);
  EXPECT_EQ(world.status().live()->end, AttemptEnd::Stalled);
  EXPECT_THAT(world.condition("Stalled"), StartsWith("ChipsIdle"));
}

TEST(Stall, IsSeenWhenTheGaugeGoesMissingOnBusyChips) {
  World world = running(", stallTimeout: 10m");
  world.measure(1, 0.4, 100);
  readChips(world, std::nullopt, std::nullopt, 30);
  EXPECT_FALSE(world.status().live()->end);
  readChips(world, 0.4, 1, 11);
  EXPECT_EQ(world.status().live()->end, AttemptEnd::Stalled);
  EXPECT_THAT(world.condition("Stalled"), StartsWith("GaugeMissing"));
}

TEST(Spike, IsIgnoredAndALastingJumpIsBelievedAtLast) {
  World world = running();
  world.measure(1, 0.4, 100);
  world.seen.sample = MetricsSample{1, world.now + 1min, 1'000'000'000, 2e6, 0.4, 0.5};
  world.step(1min);
  EXPECT_EQ(world.status().progress.step, 103);
  EXPECT_EQ(world.status().measurements.back().stepsPerSecond, 1);
  for (int minute = 0; minute < 9; ++minute) read(world, 20'000 + minute);
  EXPECT_EQ(world.status().progress.step, 20'008);
}

TEST(Save, ThatIsCutShortIsReportedAndCountedAsLost) {
  for (const int exitCode : {0, 137}) {
    World world = running();
    world.measure(1, 0.4, 2000);
    world.job.spec.suspend = true;
    world.step();
    world.endPods(exitCode);
    world.step();
    const bool killed = exitCode != 0;
    EXPECT_EQ(world.lastEvent("SaveCutShort").find("spec.checkpoint.saveTime") != std::string::npos, killed);
    EXPECT_EQ(world.status().cost.split.lost > Money{}, killed);
    EXPECT_EQ(world.status().progress.step < 2003, killed) << exitCode;
  }
}

TEST(Budget, LeavesTimeForTheTemplatesOwnGracePeriod) {
  World world(
      "gpu: {}, goal: {budgetUSD: 10}, template: {spec: {terminationGracePeriodSeconds: 1800, containers: "
      "[{name: t}]}}",
      {{"p", "machineType: g2-standard-8, nodeHourlyUSD: 5"}});
  world.start();
  world.step(89min);
  EXPECT_FALSE(world.status().live()->end);
  world.step(1min);
  EXPECT_EQ(world.status().live()->end, AttemptEnd::Suspended);
}

TEST(WipedStatus, WaitsForThePodsThatItForgotAndGoesOnCountingFromThem) {
  World world = running();
  world.job.status = {};
  EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
  world.step(1h);
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.condition("Blocked"), StartsWith("PodNotEnded"));
  world.endPods(0);
  world.start();
  EXPECT_EQ(world.status().live()->number, 2);
}

TEST(RestoredJob, IsNotChargedForTheGapAndStartsAgain) {
  World world = running();
  world.step(1h);
  const Money spent = world.status().cost.meter.settled;
  world.now += 24h;
  const Json stored = {{"metadata", {{"creationTimestamp", formatTime(world.now)}}},
                       {"status", toJson(world.status())}};
  const api::TrainingJob restored = api::parseTrainingJob(stored);
  world.job.meta.created = restored.meta.created;
  world.job.status = restored.status;
  world.seen.pods.clear();
  world.step();
  EXPECT_EQ(world.status().cost.meter.settled, spent);
  EXPECT_EQ(world.reservation(), "p/2");
}

TEST(Resume, MayLoseAnIntervalOrTwoButNoMore) {
  for (const auto& [resumedAt, failed] : {std::pair{20000, false}, {19000, false}, {5, true}}) {
    World world = running();
    world.measure(1, 0.4, 20000);
    world.job.spec.suspend = true;
    world.step();
    world.endPods(0);
    world.step();
    world.job.spec.suspend = false;
    world.start();
    world.measure(1, 0.4, resumedAt);
    EXPECT_EQ(!world.condition("ResumeFailed").empty(), failed) << resumedAt;
    EXPECT_EQ(planner::isMovable(world.job), !failed);
  }
}

TEST(Failure, NamesTheRankThatDidNotMerelyLoseItsPeer) {
  World world = running();
  world.endPods(1);
  world.seen.pods[0].lostPeer = true;
  world.seen.pods[1].rank = 1;
  world.step();
  EXPECT_EQ(world.status().attempts.back().failure->rank, 1);
}

TEST(Failure, OfHostMemoryUsesARetryAndAsksForNoMoreChips) {
  World world = running();
  world.endPods(137);
  world.seen.pods[1].exitReason = "OOMKilled";
  world.step();
  EXPECT_EQ(world.status().attempts.back().end, AttemptEnd::OutOfMemory);
  EXPECT_EQ(world.status().failures, 1);
  EXPECT_FALSE(world.status().outOfMemoryGiB);
}

TEST(VanishedPod, IsGivenItsGracePeriodAndCountsAsOnePreemption) {
  World world = running();
  world.seen.pods.pop_back();
  world.step();
  world.endPods(1);
  world.step(30s);
  EXPECT_NE(world.status().live(), nullptr);
  world.step(30s);
  EXPECT_EQ(std::pair(world.status().preemptions, world.status().failures), std::pair(1, 0));
}

TEST(UnsuitedNodes, FailAJobThatNeverHadAnAttemptAtTheSixthAndItThenExpires) {
  World world(
      "gpu: {}, goal: {deadline: 1h}, ttlSecondsAfterFinished: 60, template: {spec: {nodeSelector: {team: "
      "vision}, containers: [{name: t}]}}",
      {{"p", "machineType: g2-standard-8"}});
  int bought = 0;
  for (; bought < 10 && !world.status().finished(); ++bought) {
    world.pools.at("p").nodes.clear();
    world.step(24h);
    world.seen.podCheck = PodCheck{world.status().reservation->since};
    world.step();
    world.pools.at("p").nodes = {{.name = "n", .ready = true, .labels = std::make_shared<Labels>()}};
    world.step();
  }
  EXPECT_EQ(bought, 6);
  EXPECT_THAT(world.condition("Failed"), StartsWith("NoProgress"));
  EXPECT_FALSE(actionIn<Expire>(world.last));
  EXPECT_TRUE(actionIn<Expire>(world.step(1min)));
}

TEST(UnsuitedNodes, AreStillCountedAfterAWaitForQuota) {
  World world("gpu: {}, template: {spec: {nodeSelector: {team: vision}, containers: [{name: t}]}}",
              {{"p", "machineType: g2-standard-8"}});
  int bought = 0;
  for (; bought < 10 && !world.status().finished(); ++bought) {
    world.pools.at("p").nodes.clear();
    world.step(24h);
    world.seen.podCheck = PodCheck{world.status().reservation->since, "exceeded quota: gpus", "gpus"};
    world.step();
    world.step(24h);
    world.seen.podCheck = PodCheck{world.status().reservation->since};
    world.step();
    world.pools.at("p").nodes = {{.name = "n", .ready = true, .labels = std::make_shared<Labels>()}};
    world.step();
  }
  EXPECT_EQ(bought, 6);
  EXPECT_THAT(world.condition("Failed"), HasSubstr("do not match the template's nodeSelector"));
}

TEST(UnsuitedNodes, AreNotBoughtAgainOnceTheyHaveGone) {
  World world("gpu: {}, template: {spec: {nodeSelector: {team: vision}, containers: [{name: t}]}}",
              {{"p", "machineType: g2-standard-8"}});
  world.step();
  world.seen.podCheck = PodCheck{world.status().reservation->since};
  world.step();
  world.pools.at("p").nodes = {{.name = "n", .ready = true, .labels = std::make_shared<Labels>()}};
  world.step();
  world.pools.at("p").nodes.clear();
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.condition("Admitted"), HasSubstr("do not match the template's nodeSelector team=vision"));
}

}  // namespace
}  // namespace trimtab::core
