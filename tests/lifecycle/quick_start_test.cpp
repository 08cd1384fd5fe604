// What lets many jobs start quickly: few writes and calls, and a snapshot that is updated piece by piece.

#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using Stage = Allocation::Stage;

World oneGpu(bool nodeIsThere) {
  World world("gpu: {chips: 1}, work: {expectedRuntime: 10h}", {{"p", "machineType: g2-standard-8"}});
  if (nodeIsThere) world.pools["p"].nodes.push_back({.name = "n", .zone = "a", .ready = true});
  return world;
}

void launch(World& world) {
  world.step();
  world.seen.podCheck = PodCheck{world.now};
  ASSERT_TRUE(actionIn<Launch>(world.step()));
  world.seen.launch = LaunchAnswer{1, world.now};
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
  limited.seen.clusters["local"].quota = {{"team", "pods", 10, 0}};
  launch(limited);
  EXPECT_TRUE(actionIn<Launch>(limited.step(20s))->overdue);
  limited.seen.launch = LaunchAnswer{1, limited.now};
  EXPECT_FALSE(actionIn<Launch>(limited.step(19s)));
  EXPECT_TRUE(actionIn<Launch>(limited.step(1s)));
}

TEST(QuickStart, OnlyAChangeThatFreesOrAsksForNothingMayGoUnnoticed) {
  const auto at = [](Stage stage, std::vector<std::string> nodes = {}, const char* pool = "p") {
    return Allocation{"u", {.pool = pool, .chips = 1}, std::move(nodes), {}, stage};
  };
  const Allocation running = at(Stage::Running, {"n"});
  EXPECT_TRUE(onlyFirmsUp(share({}), {at(Stage::Checking)}));
  EXPECT_TRUE(onlyFirmsUp(share({at(Stage::Checking)}), {at(Stage::Starting, {"n"})}));
  EXPECT_TRUE(onlyFirmsUp(share({at(Stage::Starting, {"n"})}), {running}));
  EXPECT_FALSE(onlyFirmsUp(share({at(Stage::Checking)}), {at(Stage::Reserved)}));
  EXPECT_FALSE(onlyFirmsUp(share({at(Stage::Checking)}), {at(Stage::Checking, {}, "other")}));
  EXPECT_FALSE(onlyFirmsUp(share({at(Stage::Queued)}), {at(Stage::Checking)}));
  EXPECT_FALSE(onlyFirmsUp(share({running}), {at(Stage::Checking)}));
  EXPECT_FALSE(onlyFirmsUp(share({running}), {}));
}

}  // namespace
}  // namespace trimtab::core
