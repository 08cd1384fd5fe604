// The snapshot is changed piece by piece, and must always say what one built from nothing would.
#include "core/scheduler/snapshot.h"

#include <random>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "core/capacity/providers.h"
#include "core/planner/fit.h"
#include "core/scheduler/packing.h"
#include "tests/support/decisions.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

using planner::RejectReason;
using Stage = Allocation::Stage;

constexpr int kNodes = 9;
constexpr int kJobs = 12;

std::string nodeName(int number) { return "n" + std::to_string(number); }

// Everything that the snapshot can be asked.
std::string answersOf(const PoolSnapshot& snapshot) {
  std::string text =
      fmt::format("{} {} {} {} {}", snapshot.attempts(), snapshot.busyChips(), snapshot.spareChips(),
                  snapshot.shortfall().missing, snapshot.shortfall().gathered);
  for (int number = 0; number < kNodes; ++number) {
    const std::string name = nodeName(number);
    text += fmt::format("\n{}: {} {} {}", name, snapshot.isAllocated(name), snapshot.needsHold(name),
                        snapshot.isVacating(name));
  }
  for (int number = 0; number <= kJobs; ++number) {
    const std::string uid = std::to_string(number);
    const planner::Fit fit =
        fitIn(snapshot, {uid, planner::placementIn(snapshot.pool(), 1 << (number % 4)), {}});
    text +=
        fmt::format("\njob {}: {} {} {} {}", uid, snapshot.grantedTo(uid), fit.newNodes, fit.shared, fit.why);
  }
  return text;
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): the tests must repeat.
class RandomSnapshot : public testing::Test {
 protected:
  int roll(int sides) { return static_cast<int>(dice() % static_cast<unsigned>(sides)); }

  NodeView anyNode(int number) {
    return {.name = nodeName(number),
            .zone = number < 4 ? "a" : "b",
            .ready = roll(8) > 0,
            .cordoned = roll(8) == 0,
            .foreignChips = roll(3),
            .maintenanceAt = roll(6) == 0 ? std::optional(Time(roll(3) * 1h)) : std::nullopt};
  }

  Allocation anyAllocation(const std::string& uid, Stage stage) {
    Allocation allocation{uid,    planner::placementIn(pool, 1 << roll(4)), {}, Time(roll(20) * 1s), stage,
                          roll(2)};
    const int first = roll(kNodes - 1);
    if (allocation.isAttempt() || (stage == Stage::Reserved && roll(2) == 0)) {
      for (int rank = 0; rank < allocation.placement.nodes; ++rank)
        allocation.nodeNames.push_back(nodeName(first + rank));
    }
    if (allocation.isReservation() && allocation.placement.nodes == 1 && roll(4) == 0)
      allocation.vacates = nodeName(roll(kNodes));
    return allocation;
  }

  void changeSomething() {
    const int number = roll(kNodes);
    const std::string uid = std::to_string(roll(kJobs));
    if (const int what = roll(10); what < 3) {
      snapshot.setNode(nodes[number] = anyNode(number));
    } else if (what == 3) {
      nodes.erase(number);
      snapshot.removeNode(nodeName(number));
    } else if (what == 4) {
      snapshot.setHorizon(horizon = Time(roll(3) * 1h));
    } else {
      auto& own = jobs[uid] = {};
      if (roll(3) > 0) own.push_back(anyAllocation(uid, static_cast<Stage>(roll(6))));
      if (!own.empty() && own.front().isAttempt() && roll(2) == 0)
        own.push_back(anyAllocation(uid, Stage::Reserved));
      snapshot.setAllocations(uid, share(own));
    }
  }

  PoolSnapshot rebuilt() const {
    PoolSnapshot fresh(pool);
    fresh.setHorizon(horizon);
    for (const auto& [number, node] : nodes) fresh.setNode(node);
    for (const auto& [uid, own] : jobs) fresh.setAllocations(uid, share(own));
    fresh.repack();
    return fresh;
  }

  const planner::Pool pool = resolvePool(test::pool("p", "machineType: a2-highgpu-4g, maxNodes: 14"));
  std::minstd_rand dice;
  std::map<int, NodeView> nodes;
  std::map<std::string, std::vector<Allocation>> jobs;
  Time horizon;
  PoolSnapshot snapshot{pool};
};

TEST_F(RandomSnapshot, SaysWhatARebuiltOneSaysAfterAnyChanges) {
  for (int round = 0; round < 1000; ++round) {
    for (int count = roll(4); count >= 0; --count) changeSomething();
    snapshot.repack();
    ASSERT_EQ(answersOf(snapshot), answersOf(rebuilt())) << round;
  }
}

TEST_F(RandomSnapshot, IsAsItWasOnceWhatWasTriedIsUndone) {
  int roundsWithEffect = 0;
  for (int round = 0; round < 500; ++round) {
    changeSomething();
    snapshot.repack();
    const std::string before = answersOf(snapshot);
    std::vector<PoolSnapshot::Undo> tried;
    for (int count = roll(4); count >= 0; --count) {
      const std::string uid = std::to_string(roll(kJobs));
      tried.push_back(roll(2) == 0
                          ? snapshot.remove(uid)
                          : snapshot.add(share({anyAllocation(uid, static_cast<Stage>(roll(6)))}).front()));
    }
    roundsWithEffect += answersOf(snapshot) != before ? 1 : 0;
    for (; !tried.empty(); tried.pop_back()) snapshot.undo(std::move(tried.back()));
    ASSERT_EQ(answersOf(snapshot), before) << round;
    ASSERT_FALSE(snapshot.repack());
  }
  EXPECT_GT(roundsWithEffect, 250);
}

TEST_F(RandomSnapshot, GivesReservationsThatAreAddedOneByOneWhatARepackWould) {
  for (int round = 0; round < 20; ++round) {
    jobs.clear();
    for (int number = 0; number < kNodes; ++number) nodes[number] = anyNode(number);
    PoolSnapshot growing = rebuilt();
    for (int count = 0; count < 25; ++count) {
      const std::string uid = std::to_string(count);
      jobs[uid] = {{uid, planner::placementIn(pool, 1 << roll(4)), {}, Time(count * 1s), Stage::Checking}};
      growing.add(share(jobs[uid]).front());
      ASSERT_EQ(answersOf(growing), answersOf(rebuilt())) << round;
    }
    EXPECT_LT(growing.spareChips(), 8);
  }
}

TEST(Snapshot, ShowsWhatRemovingAJobWouldFreeInEachOfItsPools) {
  const std::string spec = "machineType: g2-standard-8, scaling: Fixed";
  const std::array pools{resolvePool(test::pool("a", spec)), resolvePool(test::pool("b", spec))};
  Snapshot snapshot;
  for (const planner::Pool& pool : pools) {
    fill(snapshot.addPool(pool), {{.name = pool.name, .ready = true}},
         {{"victim", planner::placementIn(pool, 1), {pool.name}, {}, Stage::Running}});
  }
  const auto verdicts = [&] {
    return std::vector{snapshot.fit({"urgent", planner::placementIn(pools[0], 1), {}}).rejectReason,
                       snapshot.fit({"urgent", planner::placementIn(pools[1], 1), {}}).rejectReason};
  };

  auto undo = snapshot.remove("victim");
  EXPECT_THAT(verdicts(), testing::Each(RejectReason::None));
  Snapshot::undo(std::move(undo));
  EXPECT_THAT(verdicts(), testing::Each(RejectReason::Busy));
}

}  // namespace
}  // namespace trimtab::core
