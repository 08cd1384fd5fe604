// What is expected of a pool's stock and of spot nodes, and what follows for a job's checkpoints and
// deadline.
#include "core/planner/stock.h"

#include <gmock/gmock.h>

#include "core/planner/checkpoint_interval.h"
#include "core/planner/deadline_risk.h"
#include "core/planner/moves.h"
#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using namespace test;

constexpr const char* kSpot = "machineType: a3-highgpu-8g, capacity: Spot, maxNodes: 2048";
constexpr const char* kOnDemand = "machineType: a3-highgpu-8g";

api::TrainingJob lasting(const std::string& runtime, int chips = 8, const std::string& checkpoint = "",
                         const std::string& goal = "") {
  return job("gpu: {chips: " + std::to_string(chips) + "}, work: {expectedRuntime: " + runtime +
             "}, checkpoint: {path: /c, " + checkpoint + "}, goal: {" + goal + "}");
}

TEST(Spells, EfficiencyAgreesWithLivesThatAreDrawnFromTheDistribution) {
  const Spell life{7200};
  constexpr double kRestart = 600;
  constexpr double kInterval = 900;
  constexpr int kDraws = 100000;
  double lost = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const double seconds = life.mean / 2 * (std::pow((draw + 0.5) / kDraws, -1 / 1.5) - 1);
    lost += seconds < kRestart ? seconds : kRestart + std::fmod(seconds - kRestart, kInterval);
  }
  EXPECT_NEAR(spotEfficiency(life, kRestart, kInterval, 1e9), 1 - lost / kDraws / life.mean, 0.005);
  EXPECT_NEAR(life.outlasts(0.29 * life.mean), 0.5, 0.01);
  EXPECT_NEAR(life.after(3600).outlasts(1800), life.outlasts(5400) / life.outlasts(3600), 1e-12);
}

TEST(SpotRisk, GrowsWithTheGang) {
  const Market market{{"spot", kSpot}};
  const auto loss = [&](int chips) {
    return 1 - candidate(market.rank(lasting("100h", chips)), "spot", chips).efficiency;
  };
  EXPECT_NEAR(loss(128) / loss(8), 2, 0.1);
  EXPECT_GT(loss(16384), 0.1);
}

TEST(SpotRisk, StartsFromGooglesAdviceAndThenFollowsThePoolsHistory) {
  Market market{{"spot", kSpot}};
  const auto estimate = [&] { return candidate(market.rank(lasting("10h")), "spot", 8); };
  api::PoolHistory& history = market.histories["spot"];
  history.advice = {0.1, 600};
  EXPECT_DOUBLE_EQ(estimate().availability, 0.1);
  EXPECT_NEAR(estimate().lifetime.outlasts(600), 0.5, 0.01);
  history.runHours = history.inStockHours = 100;
  EXPECT_GT(estimate().availability, 0.9);
  EXPECT_GT(estimate().lifetime.mean, 24 * 3600);
}

TEST(CheckpointInterval, IsAdvisedOnlyWhereItSavesRealMoney) {
  Market market{{"spot", kSpot}};
  market.histories["spot"] = {.runHours = 30, .preemptions = 10};
  const auto advised = [&](const std::string& runtime, const std::string& checkpoint) {
    const api::TrainingJob asked = lasting(runtime, 8, checkpoint);
    const auto better = betterInterval(asked, *market.rank(asked).choice(), {});
    return better ? formatDuration(better->interval) : "none";
  };
  EXPECT_EQ(advised("100h", "interval: 4h, saveTime: 30s"), "15m");
  EXPECT_EQ(advised("100h", "interval: 1m, saveTime: 30s"), "15m");
  EXPECT_EQ(advised("100h", "interval: 10m, saveTime: 30s"), "none");
  EXPECT_EQ(advised("30m", "interval: 1m, saveTime: 30s"), "none");
}

TEST(Deadline, KeepsNodesThatMayNotComeBackWhereItWouldOtherwiseMoveToSpot) {
  Market market{{"steady", kOnDemand}, {"spot", kSpot}};
  api::TrainingJob running = lasting("10h", 8, "", "deadline: 14h");
  running.status.attempts = {
      {.number = 1, .placement = candidate(market.rank(running), "steady", 8).placement}};
  const auto moves = [&] {
    const Ranking ranking = market.rank(running);
    return isWorthwhile(ranking, candidate(ranking, "spot", 8));
  };
  EXPECT_TRUE(moves());
  market.histories["steady"] = {.inStockHours = 1, .outOfStockHours = 30};
  EXPECT_FALSE(moves());
}

double probability(const Market& market, Duration left) {
  const api::TrainingJob asked = lasting("10h", 8, "", "deadline: " + formatDuration(left));
  return deadlineProbability(market.rank(asked), asked, {}, left, std::nullopt);
}

TEST(DeadlineProbability, GrowsWithSlackAndWithPoolsAndFallsWithStockouts) {
  Market one{{"a", kOnDemand}};
  Market two{{"a", kOnDemand}, {"b", kOnDemand}};
  EXPECT_EQ(probability(one, 5h), 0);
  EXPECT_GT(probability(one, 20h), 0.97);
  one.histories["a"] = two.histories["a"] = two.histories["b"] = {.inStockHours = 5, .outOfStockHours = 45};
  EXPECT_LT(probability(one, 20h), 0.6);
  EXPECT_GT(probability(one, 100h), probability(one, 20h) + 0.1);
  EXPECT_GT(probability(two, 20h), probability(one, 20h) + 0.05);
}

TEST(DeadlineProbability, OnSpotIsThatOfLastingIfNoTimeIsLeftToBeginAgain) {
  const Market market{{"spot", kSpot}};
  const auto withTwoHoursToDo = [&](const std::string& checkpoint) {
    api::TrainingJob running =
        job("gpu: {chips: 8}, capacity: SpotOnly, work: {expectedRuntime: 10h}" + checkpoint);
    running.status.attempts = {
        {.number = 1, .placement = candidate(market.rank(running), "spot", 8).placement}};
    running.status.progress.done = 0.8;
    return deadlineProbability(market.rank(running), running, {}, 8h, std::nullopt);
  };
  EXPECT_NEAR(withTwoHoursToDo(""), Spell{12 * 3600}.outlasts(2 * 3600), 0.05);
  EXPECT_GT(withTwoHoursToDo(", checkpoint: {path: /c}"), withTwoHoursToDo("") + 0.1);
}

TEST(SpotRisk, FallsForEverySizeInAPoolWhereTheJobHasLastedLong) {
  const Market market{{"here", kSpot}, {"there", kSpot}};
  api::TrainingJob running =
      job("gpu: {chips: 8, maxChips: 16}, work: {expectedRuntime: 100h}, checkpoint: {path: /c}");
  running.status.attempts = {
      {.number = 1, .placement = candidate(market.rank(running), "here", 8).placement}};
  running.status.attempts[0].startTime = Time{} - 10h;
  const Ranking ranking = market.rank(running);
  EXPECT_NEAR(candidate(ranking, "here", 16).lifetime.mean - candidate(ranking, "there", 16).lifetime.mean,
              20 * 3600, 1);
}

}  // namespace
}  // namespace trimtab::planner
