#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::Phase;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kLong = "gpu: {chips: 8}, work: {steps: 100000, expectedRuntime: 30h}";
const std::string kResumable = kLong + ", checkpoint: {path: /c}";

// On on-demand after a stockout, with spot back at half the price.
World stranded(const std::string& spec = kResumable) {
  World world(spec, {{"spot", "machineType: a2-highgpu-4g, capacity: Spot, nodeHourlyUSD: 7"},
                     {"steady", "machineType: a2-highgpu-4g, nodeHourlyUSD: 14"}});
  world.pools["spot"].shortage = "no stock";
  world.start();
  world.pools["spot"].shortage = "";
  return world;
}

TEST(Move, SecuresTheTargetThenStopsThenWaitsForTheSaveThenResumes) {
  World world = stranded();
  world.measure(1, 0.45);
  EXPECT_EQ(world.reservation(), "spot/8");
  EXPECT_THAT(world.status().reservation->reason,
              testing::ContainsRegex(R"(cheaper capacity.* saving \$3[0-9][0-9])"));

  world.supplyReservation(false);
  EXPECT_FALSE(actionIn<StopAttempt>(world.step()));
  EXPECT_EQ(world.status().cost.meter.rate.usd(), 28 + 14);
  world.supplyReservation(true);
  EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
  EXPECT_EQ(world.status().phase, Phase::Migrating);
  EXPECT_THAT(world.lastEvent("Migrating"),
              testing::MatchesRegex(R"(Moving to 8 .* in spot .*to save \$3[0-9][0-9].*)"));

  EXPECT_FALSE(actionIn<Launch>(world.step(30s)));
  world.endPods(0);
  EXPECT_TRUE(actionIn<Launch>(world.step()));
  world.start();
  EXPECT_EQ(world.runsOn(), "spot/8");
  EXPECT_EQ(world.status().phase, Phase::Running);
  EXPECT_EQ(world.status().migrations, 1);
  EXPECT_EQ(world.status().attempts[0].cost + world.status().attempts[1].cost,
            world.status().cost.meter.settled);
}

TEST(Move, ThatTheDeadlineDemandedOfAnUnmeasuredJobStandsForAWhileWhenTheDemandEnds) {
  const auto withDeadline = [](const std::string& deadline) {
    return "gpu: {chips: 4, maxChips: 8}, work: {steps: 100000, expectedRuntime: 30h}, checkpoint: {path: "
           "/c}, goal: {deadline: " +
           deadline + "}";
  };
  World world(withDeadline("100h"), {{"p", "machineType: a2-highgpu-4g"}});
  world.start();
  world.job.spec = test::job(withDeadline("10h")).spec;
  world.step();
  ASSERT_EQ(world.reservation(), "p/8");
  world.job.spec = test::job(withDeadline("100h")).spec;
  world.step();
  EXPECT_EQ(world.reservation(), "p/8");
  world.step(world.tuning.profileInterval);
  EXPECT_FALSE(world.status().reservation);
}

TEST(Move, DoesNotTrustAHoldLeftFromAnEarlierClaim) {
  World world = stranded();
  world.measure(1, 0.45);
  world.supplyReservation(true);
  // The pool's step has yet to see this claim, and is lifting the hold.
  EXPECT_FALSE(actionIn<StopAttempt>(world.step()));
  EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
}

TEST(Move, IsNotMadeTooNearTheEndAndSaysWhy) {
  World world = stranded();
  world.measure(1, 0.45, 99500);
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.lastEvent("Staying"), testing::EndsWith("no move repays itself"));
  EXPECT_THAT(api::findCondition(world.status().conditions, api::condition::kRightsized)->message,
              testing::ContainsRegex(R"(no move repays itself.*\$)"));
}

TEST(Move, IsDroppedWithoutHarmIfTheTargetRunsOut) {
  World world = stranded();
  world.measure(1, 0.45);
  world.pools["spot"].shortage = "no stock";
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_FALSE(world.status().live()->end);
}

TEST(Move, IsWeighedAgainOnceTheTargetIsHeld) {
  World world = stranded();
  world.measure(1, 0.45);
  world.supplyReservation();
  world.step();
  world.seen.sample->step = 99900;
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_FALSE(world.status().live()->end);
}

TEST(Move, NeedsAFreshReadingOfThisAttemptAndAReachableCloud) {
  const std::vector<std::function<void(World&)>> faults{
      [](World& world) { world.seen.sample.reset(); },
      [](World& world) { world.seen.sample->at -= 5min; },
      [](World& world) { world.seen.sample->attempt = 0; },
      [](World& world) { world.seen.sample = MetricsSample{1, world.now}; },
      [](World& world) { world.seen.sample->stepsPerSecond = 0; },
      [](World& world) { world.seen.metricsError = "Prometheus is down"; },
      [](World& world) { world.pools["steady"].cloudDown = true; },
      [](World& world) { world.pools["spot"].cloudDown = true; }};
  for (const auto& fault : faults) {
    World world = stranded();
    world.measure(1, 0.45);
    ASSERT_EQ(world.reservation(), "spot/8");
    world.supplyReservation();
    fault(world);
    world.step();
    EXPECT_EQ(world.reservation(), "nothing");
    EXPECT_FALSE(world.status().live()->end);
  }
}

TEST(Move, IgnoresTheWarmUp) {
  World world = stranded();
  world.seen.sample = MetricsSample{1, world.now + 5min, 3, 0.01, 0.02};
  world.step(5min);
  EXPECT_TRUE(world.status().measurements.empty());
  EXPECT_EQ(world.reservation(), "nothing");
}

TEST(Move, IsOnlyRecommendedOrNotConsideredAsTheSpecSays) {
  World recommend = stranded(kResumable + ", rightsizing: Recommend");
  recommend.measure(1, 0.45);
  EXPECT_THAT(recommend.condition("Rightsized"), StartsWith("MoveRecommended"));
  EXPECT_EQ(recommend.reservation(), "nothing");
  World disabled = stranded(kResumable + ", rightsizing: Disabled");
  disabled.measure(1, 0.45);
  EXPECT_EQ(disabled.condition("Rightsized"), "");
  EXPECT_EQ(disabled.reservation(), "nothing");
}

TEST(Move, NeverHappensWithoutACheckpointWhoseWorthIsStated) {
  World world = stranded(kLong);
  world.measure(1, 0.45);
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.condition("Rightsized"), testing::ContainsRegex(R"(NoCheckpoint.* save \$3[0-9][0-9])"));
}

TEST(Move, FollowsAnEditOfCapacityWhateverItCosts) {
  World world(kResumable, {{"spot", "machineType: a2-highgpu-4g, capacity: Spot"},
                           {"steady", "machineType: a2-highgpu-4g"}});
  world.start();
  world.job.spec.capacity = api::CapacityPolicy::OnDemand;
  world.step();
  EXPECT_EQ(world.reservation(), "steady/8");
}

TEST(Move, ShrinksAnUnderUsedJobOntoItsOwnNodesButLeavesABusyOne) {
  for (const double compute : {0.15, 0.45}) {
    World world("gpu: {chips: 16, minChips: 8}, work: {steps: 100000}, checkpoint: {path: /c}",
                {{"a100", "machineType: a2-highgpu-4g, maxNodes: 4"}});
    world.start();
    world.measure(1, compute);
    ASSERT_EQ(world.reservation(), compute < 0.2 ? "a100/8" : "nothing");
    if (compute > 0.2) continue;
    const HourlyRate before = world.status().cost.meter.rate;
    world.supplyReservation();
    world.step();
    world.step();
    EXPECT_THAT(world.lastEvent("Migrating"), HasSubstr("under-used (15% tensor activity)"));
    EXPECT_EQ(world.status().cost.meter.rate, before);
  }
}

TEST(Move, CrossesToATpuAndReturnsIfThatMeasuresWorse) {
  World world(kLong + ", tpu: {chips: 16}, checkpoint: {path: /c, portable: true}",
              {{"a100", "machineType: a2-highgpu-4g"},
               {"v5e", "machineType: ct5lp-hightpu-4t, topology: 4x4, capacity: Spot"}});
  world.pools["v5e"].shortage = "no stock";
  world.start();
  world.pools["v5e"].shortage = "";
  world.measure(1, 0.45);
  world.completeMove();
  ASSERT_EQ(world.runsOn(), "v5e/16");
  world.measure(0.05, 0.03);
  EXPECT_EQ(world.reservation(), "a100/8");
}

TEST(Profile, NamesTheMetricsThatAreMissing) {
  World world = stranded();
  world.seen.sample = MetricsSample{1, world.now + 1h};
  world.step(1h);
  EXPECT_THAT(world.condition("Profiled"),
              HasSubstr("neither training_step nor DCGM_FI_PROF_PIPE_TENSOR_ACTIVE"));
}

TEST(Move, OutlivesAChangeOfLeader) {
  World world = stranded();
  world.measure(1, 0.45);
  world.seen.sample.reset();
  world.seen.sampleAwaited = true;
  EXPECT_TRUE(world.step().record.reservation);
  EXPECT_THAT(world.condition("Profiled"), HasSubstr("Measured"));
}

}  // namespace
}  // namespace trimtab::core
