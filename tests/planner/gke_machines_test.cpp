#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using testing::HasSubstr;

TEST(GkeMachines, AnArmMachineTakesOnlyAJobThatToleratesIt) {
  const test::Market market{{"arm", "machineType: a4x-highgpu-4g, nodeHourlyUSD: 40"}};
  EXPECT_THAT(market.rank(test::job("gpu: {chips: 4}")).candidates.front().rejected, HasSubstr("Arm"));
  EXPECT_NE(market
                .rank(test::job("gpu: {chips: 4}, template: {spec: {containers: [{name: t}], tolerations: "
                                "[{key: kubernetes.io/arch, operator: Exists}]}}"))
                .choice(),
            nullptr);
}

TEST(GkeMachines, PartOfAGpuDoesNotPassForAWholeOne) {
  const test::Market market{{"part", "machineType: g4-standard-12"}};
  EXPECT_THAT(market.rank(test::job("gpu: {chips: 1}")).candidates.front().rejected,
              HasSubstr("part of a GPU"));
}

TEST(GkeMachines, AShortJobAvoidsTheAutoscalersIdleTail) {
  const test::Market market{
      {"autoscaled", "machineType: g2-standard-8, nodeHourlyUSD: 1"},
      {"operated", "machineType: g2-standard-8, nodeHourlyUSD: 1.2, scaling: Operator"}};
  EXPECT_EQ(market.rank(test::job("gpu: {chips: 1}, work: {expectedRuntime: 1m}")).choice()->placement.pool,
            "operated");
  EXPECT_EQ(market.rank(test::job("gpu: {chips: 1}, work: {expectedRuntime: 5h}")).choice()->placement.pool,
            "autoscaled");
}

TEST(GkeMachines, FlexStartWaitsAtNoCostAndRestartsEveryWeek) {
  const test::Market market{{"steady", "machineType: a3-highgpu-8g, nodeHourlyUSD: 40"},
                            {"flex", "machineType: a3-highgpu-8g, nodeHourlyUSD: 40, capacity: FlexStart"}};
  const auto extra = [&](const std::string& runtime) {
    const Ranking ranking = market.rank(test::job(
        "gpu: {chips: 8}, checkpoint: {path: /c, saveTime: 80s}, work: {expectedRuntime: " + runtime + "}"));
    const Candidate& flex = test::candidate(ranking, "flex", 8);
    const Candidate& steady = test::candidate(ranking, "steady", 8);
    return std::pair(std::lround(inSeconds(flex.time - steady.time) / 60),
                     std::lround((flex.cost - steady.cost).usd()));
  };
  EXPECT_EQ(extra("1d"), std::pair(60L, 0L));
  // Each restart takes a save, a boot and a start-up, which make 12 minutes.
  EXPECT_EQ(extra("15d"), std::pair(84L, 16L));
}

TEST(GkeMachines, AJobThatOutranTheRunLimitDoesNotTryItAgain) {
  const test::Market market{{"flex", "machineType: a3-highgpu-8g, capacity: FlexStart, maxRunDuration: 10h"}};
  api::TrainingJob job = test::job("gpu: {chips: 8}, work: {expectedRuntime: 1h}");
  job.status.attempts.push_back(
      {.placement = market.rank(job).choice()->placement, .runningTime = Time{}, .endTime = Time{} + 30min});
  EXPECT_NE(market.rank(job).choice(), nullptr);
  job.status.attempts.back().endTime = Time{} + 9h;
  EXPECT_THAT(market.rank(job).candidates.front().rejected, HasSubstr("give it a spec.checkpoint"));
}

// The market ranks at the start of 1970.
TEST(GkeMachines, AReservationIsFreeOnlyWhileItLasts) {
  const std::string reserved = "machineType: a3-highgpu-8g, capacity: Reserved, reservation: ";
  const test::Market market{
      {"future", (reserved + "{startTime: '1970-02-01T00:00:00Z'}").c_str()},
      {"ended", (reserved + "{startTime: '1969-12-01T00:00:00Z', endTime: '1969-12-31T00:00:00Z'}").c_str()},
      {"half", (reserved + "{endTime: '1970-01-03T00:00:00Z'}").c_str()},
      {"steady", "machineType: a3-highgpu-8g"}};
  const Ranking ranking =
      market.rank(test::job("gpu: {chips: 8}, checkpoint: {path: /c}, work: {expectedRuntime: 4d}"));
  EXPECT_THAT(test::candidate(ranking, "future", 8).rejected, HasSubstr("starts at"));
  EXPECT_THAT(test::candidate(ranking, "ended", 8).rejected, HasSubstr("ended at"));
  EXPECT_EQ(ranking.choice()->placement.pool, "half");
  EXPECT_NEAR(ranking.choice()->cost.usd() / test::candidate(ranking, "steady", 8).cost.usd(), 0.5, 0.01);
}

TEST(GkeMachines, ContradictoryWaysOfBuyingAreRefusedByField) {
  for (const auto& [spec, field] :
       Labels{{"queuedProvisioning: true", "spec.queuedProvisioning"},
              {"capacity: FlexStart, scaling: Operator", "spec.scaling"},
              {"capacity: FlexStart, maxRunDuration: 8d", "spec.maxRunDuration"},
              {"capacity: FlexStart, queuedProvisioning: true, computeClass: c", "spec.queuedProvisioning"},
              {"reservation: {name: r}", "spec.reservation"},
              {"capacity: Reserved, reservation: {project: p}", "spec.reservation.project"},
              {"computeClass: c, nodeSelector: {cloud.google.com/gke-nodepool: p}", "spec.computeClass"}})
    EXPECT_THAT(test::errorOf(api::readAcceleratorPools(
                    test::poolManifest("p", "machineType: g2-standard-8, " + spec), "f")),
                HasSubstr(field));
}

}  // namespace
}  // namespace trimtab::planner
