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
