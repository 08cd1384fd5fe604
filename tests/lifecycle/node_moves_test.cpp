// Moves that are about nodes: maintenance and consolidation.
#include <gmock/gmock.h>

#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using testing::HasSubstr;

World running(const std::string& more = "", std::int64_t steps = 100000) {
  World world("gpu: {chips: 1}, checkpoint: {path: /c}, work: {steps: " + std::to_string(steps) +
                  ", expectedRuntime: 24h}" + more,
              {{"p", "machineType: a2-highgpu-4g, scaling: Operator"}});
  world.start();
  world.measure(1, 0.45);
  return world;
}

void passDryRun(World& world) {
  world.seen.podCheck = PodCheck{world.status().reservation->since};
  world.step();
}

TEST(Maintenance, MovesAJobToOtherNodesOnceTheyAreHeld) {
  World world = running();
  auto& nodes = world.pools.at("p").nodes;
  nodes[0].maintenanceAt = world.now + 2h;
  EXPECT_FALSE(world.step().record.reservation);
  EXPECT_EQ(world.step(1h).record.reservation->purpose, api::MovePurpose::Maintenance);
  passDryRun(world);
  EXPECT_FALSE(world.status().live()->end);

  nodes.push_back({.name = "fresh", .ready = true, .held = true});
  world.step();
  EXPECT_EQ(world.step().record.live()->end, AttemptEnd::Moved);
  world.endPods(0);
  EXPECT_THAT(world.step().record.live()->nodeNames, testing::ElementsAre("fresh"));
}

TEST(Maintenance, SavesInTimeEvenWithNowhereToGo) {
  for (const bool underWay : {false, true}) {
    World world = running();
    world.pools.at("p").shortage = "no stock";
    world.pools.at("p").nodes[0].maintenanceAt = underWay ? Time{} : world.now + 10min;
    EXPECT_EQ(world.step().record.live()->end.has_value(), underWay);
    EXPECT_EQ(world.step(9min).record.live()->end, AttemptEnd::Paused);
  }
}

TEST(Maintenance, ThatIsCalledOffOrMeetsAJobThatMayNotMoveStopsNothing) {
  World world = running();
  world.pools.at("p").nodes[0].maintenanceAt = world.now + 10min;
  ASSERT_TRUE(world.step().record.reservation);
  world.pools.at("p").nodes[0].maintenanceAt.reset();
  EXPECT_FALSE(world.step().record.reservation);

  World fixed = running(", rightsizing: Disabled");
  fixed.pools.at("p").nodes[0].maintenanceAt = Time{};
  EXPECT_FALSE(fixed.step().record.live()->end);
  EXPECT_THAT(fixed.condition("Maintenance"), HasSubstr("CannotMove"));
}

const NodeView kHalfFull{
    .name = "shared", .ready = true, .held = true, .foreignPods = true, .foreignChips = 2};

TEST(Consolidation, FreesANodeWhenThatRepaysTheMove) {
  World world = running();
  world.pools.at("p").nodes.push_back(kHalfFull);
  EXPECT_THAT(world.step().record.reservation->reason, HasSubstr("frees it, saving $"));
  passDryRun(world);
  EXPECT_EQ(world.step().record.live()->end, AttemptEnd::Moved);
  world.endPods(0);
  EXPECT_THAT(world.step().record.live()->nodeNames, testing::ElementsAre("shared"));
}

TEST(Consolidation, IsNotWorthItNearTheEndOrWhereNodesStay) {
  World ending = running("", 700);
  World kept = running();
  kept.pools.at("p").pool.spec.minNodes = 2;
  World hurried = running(", goal: {optimize: Time}");
  for (World* world : {&ending, &kept, &hurried}) {
    world->pools.at("p").nodes.push_back(kHalfFull);
    EXPECT_FALSE(world->step().record.reservation);
  }
}

TEST(Consolidation, AllowsForTheTimeThatAnAutoscalerKeepsAnEmptyNode) {
  for (const bool autoscaled : {false, true}) {
    World world = running("", 1450);
    world.pools.at("p").pool.traits.autoscaled = autoscaled;
    world.pools.at("p").nodes.push_back(kHalfFull);
    EXPECT_EQ(world.step().record.reservation.has_value(), !autoscaled);
  }
}

TEST(Consolidation, IsGivenUpIfTheRoomIsTaken) {
  World world = running();
  world.pools.at("p").nodes.push_back(kHalfFull);
  ASSERT_TRUE(world.step().record.reservation);
  world.pools.at("p").nodes.back().foreignChips = 4;
  EXPECT_FALSE(world.step().record.reservation || world.status().live()->end);
}

TEST(Lag, DelaysAMeasurementUntilItsSamplesAreFromAfterTheWarmUp) {
  World world("gpu: {chips: 1}, work: {expectedRuntime: 24h}", {{"p", "machineType: g2-standard-8"}});
  world.start();
  const auto read = [&](Duration later, Duration lag) {
    world.seen.sample =
        MetricsSample{.attempt = 1, .at = world.now + later - lag, .compute = 0.4, .lag = lag};
    world.step(later);
    return world.condition("Profiled");
  };
  EXPECT_THAT(read(13min, 4min), HasSubstr("WarmingUp"));
  read(4min, 4min);
  EXPECT_THAT(read(1min, 5min), Not(HasSubstr("Measured")));
  EXPECT_THAT(read(1min, 4min), HasSubstr("Measured"));
  EXPECT_THAT(read(1h, 20min), HasSubstr("NoMetrics"));
}

TEST(Price, ThatChangesAppliesToARunningJob) {
  World world = running();
  world.pools.at("p").pool.price->node = HourlyRate::fromUsd(40);
  EXPECT_EQ(world.step().record.cost.meter.rate, HourlyRate::fromUsd(10));
}

}  // namespace
}  // namespace trimtab::core
