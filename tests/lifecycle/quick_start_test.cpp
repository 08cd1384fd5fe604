// What lets many jobs start quickly: few writes and calls, and books that are added to.
#include <random>

#include "planner/fit.h"
#include "tests/lifecycle/world.h"

namespace trimtab::lifecycle {
namespace {

using Stage = Claim::Stage;

World oneGpu(bool nodeIsThere) {
  World world("gpu: {chips: 1}, work: {expectedRuntime: 10h}", {{"p", "machineType: g2-standard-8"}});
  if (nodeIsThere) world.pools["p"].nodes.push_back({.name = "n", .zone = "a", .ready = true});
  return world;
}

void launch(World& world) {
  world.step();
  world.seen.podCheck = PodCheck{world.now};
  ASSERT_TRUE(actionIn<Launch>(world.step()));
  world.seen.launch = {1, world.now};
}

TEST(QuickStart, StoresNothingUntilThePodHasPassed) {
  World world = oneGpu(true);
  EXPECT_FALSE(actionIn<CheckPod>(world.step())->thorough);
  EXPECT_TRUE(world.last.tentative && !world.last.urgent);
  world.seen.podCheck = PodCheck{world.now};
  EXPECT_TRUE(actionIn<Launch>(world.step()));
  EXPECT_TRUE(world.last.urgent && !world.last.tentative);
}

TEST(QuickStart, ChecksThoroughlyBeforeANodeIsBought) {
  World world = oneGpu(false);
  EXPECT_TRUE(actionIn<CheckPod>(world.step())->thorough);
}

TEST(QuickStart, LeavesASlowJobControllerAloneUnlessAQuotaMayBeInTheWay) {
  World free = oneGpu(true);
  launch(free);
  EXPECT_FALSE(actionIn<Launch>(free.step(4min)));
  EXPECT_TRUE(actionIn<Launch>(free.step(1min))->overdue);

  World limited = oneGpu(true);
  limited.seen.quota = {{"team", "pods", 10, 0}};
  launch(limited);
  EXPECT_TRUE(actionIn<Launch>(limited.step(20s))->overdue);
  limited.seen.launch = {1, limited.now};
  EXPECT_FALSE(actionIn<Launch>(limited.step(19s)));
  EXPECT_TRUE(actionIn<Launch>(limited.step(1s)));
}

TEST(QuickStart, ClaimsEnteredOneByOneGetWhatAFreshBookGivesThem) {
  const planner::Pool pool =
      planner::resolvePool(test::pool("p", "machineType: a2-highgpu-4g, maxNodes: 14"));
  std::vector<NodeView> nodes;
  nodes.reserve(9);
  for (int index = 0; index < 9; ++index) {
    nodes.push_back({.name = "n" + std::to_string(index),
                     .zone = index < 4 ? "a" : "b",
                     .ready = true,
                     .foreignChips = index % 3});
  }
  for (unsigned seed = 1; seed <= 20; ++seed) {
    std::minstd_rand random(seed);
    PoolBook growing(pool, nodes, {}, "");
    std::vector<Claim> claims;
    for (int count = 0; count < 25; ++count) {
      const api::Placement placement = planner::placementIn(pool, 1 << (random() % 4));
      const std::string uid = std::to_string(count);
      growing.enter(claims.emplace_back(Claim{uid, placement, {}, Time(count * 1s), Stage::Unchecked}));
      const PoolBook fresh(pool, nodes, claims, "");
      ASSERT_EQ(growing.grantedTo(uid), fresh.grantedTo(uid)) << seed;
      ASSERT_EQ(growing.spareChips(), fresh.spareChips()) << seed;
    }
    EXPECT_LT(growing.spareChips(), 8);
  }
}

TEST(QuickStart, OnlyAChangeThatFreesOrAsksForNothingMayGoUnnoticed) {
  const auto at = [](Stage stage, std::vector<std::string> nodes = {}, const char* pool = "p") {
    return Claim{"u", {.pool = pool, .chips = 1}, std::move(nodes), {}, stage};
  };
  const Claim running = at(Stage::Running, {"n"});
  EXPECT_TRUE(onlyFirmsUp({}, {at(Stage::Unchecked)}));
  EXPECT_TRUE(onlyFirmsUp({at(Stage::Unchecked)}, {at(Stage::Starting, {"n"})}));
  EXPECT_TRUE(onlyFirmsUp({at(Stage::Starting, {"n"})}, {running}));
  EXPECT_FALSE(onlyFirmsUp({at(Stage::Unchecked)}, {at(Stage::Target)}));
  EXPECT_FALSE(onlyFirmsUp({at(Stage::Unchecked)}, {at(Stage::Unchecked, {}, "other")}));
  EXPECT_FALSE(onlyFirmsUp({at(Stage::Queued)}, {at(Stage::Unchecked)}));
  EXPECT_FALSE(onlyFirmsUp({running}, {at(Stage::Unchecked)}));
  EXPECT_FALSE(onlyFirmsUp({running}, {}));
}

}  // namespace
}  // namespace trimtab::lifecycle
