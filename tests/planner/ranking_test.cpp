#include "core/planner/ranking.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using namespace test;
using testing::HasSubstr;

const std::string kResumable = "checkpoint: {path: /c, portable: true}, ";
const std::string kLlama =
    kResumable + "model: {parameters: 8B, precision: bf16}, work: {steps: 2000, tokensPerStep: 2097152}, ";

const Market kMarket{{"t4", "machineType: n1-standard-8, maxNodes: 64"},
                     {"a100", "machineType: a2-highgpu-8g, nodeHourlyUSD: 40, maxNodes: 4"},
                     {"h100", "machineType: a3-highgpu-8g, maxNodes: 4"},
                     {"h100-spot", "machineType: a3-highgpu-8g, capacity: Spot, maxNodes: 4"},
                     {"v6e", "machineType: ct6e-standard-4t, topology: 4x4"},
                     {"unpriced", "machineType: a4-highgpu-8g"}};

std::string choiceOf(const Ranking& ranking) {
  const Candidate* choice = ranking.choice();
  return choice == nullptr ? "nothing"
                           : choice->placement.pool + "/" + std::to_string(choice->placement.chips);
}

TEST(Ranking, GoesByCostToFinishAndNotByPrice) {
  const Ranking ranking = kMarket.rank(job(kLlama + "gpu: {chips: 16}, capacity: OnDemand"));
  EXPECT_EQ(choiceOf(ranking), "h100/16");
  const Candidate& slow = candidate(ranking, "a100", 16);
  EXPECT_LT(slow.placement.hourly, ranking.choice()->placement.hourly);
  EXPECT_GT(slow.cost, ranking.choice()->cost);
  EXPECT_EQ(slow.cost, slow.placement.hourly * slow.time);
}

TEST(Ranking, PrefersSpotUnlessItIsDearer) {
  EXPECT_EQ(choiceOf(kMarket.rank(job(kLlama + "gpu: {chips: 16}"))), "h100-spot/16");
  const Market dearSpot{{"spot", "machineType: g2-standard-8, capacity: Spot, nodeHourlyUSD: 2"},
                        {"steady", "machineType: g2-standard-8"}};
  EXPECT_EQ(choiceOf(dearSpot.rank(job(kResumable + "gpu: {}"))), "steady/1");
  EXPECT_EQ(choiceOf(dearSpot.rank(job(kResumable + "gpu: {}, capacity: SpotOnly"))), "spot/1");
}

TEST(Ranking, ComparesTheTwoFamilies) {
  EXPECT_EQ(choiceOf(kMarket.rank(job(kLlama + "gpu: {chips: 16}, tpu: {chips: 16}"))), "v6e/16");
}

TEST(Ranking, SaysWhyAPlacementIsRuledOut) {
  struct Case {
    std::string spec;
    std::string pool;
    int chips;
    std::string why;
  };
  for (const auto& [spec, pool, chips, why] : std::vector<Case>{
           {kLlama + "gpu: {chips: 16}", "t4", 16, "nvidia-tesla-t4 has no bf16"},
           {kLlama + "gpu: {chips: 16}", "v6e", 16, "the job has no spec.tpu"},
           {kLlama + "gpu: {chips: 16}", "unpriced", 16, "set spec.nodeHourlyUSD"},
           {kLlama + "gpu: {chips: 2}", "a100", 2,
            "needs 149 GiB of memory, and 2 × nvidia-tesla-a100 have 80 GiB"},
           {kLlama + "gpu: {chips: 64}", "a100", 64, "need 8 nodes, and the pool's maxNodes is 4"},
           {kLlama + "gpu: {chips: 17}", "a100", 17, "ask for a multiple of 8"},
           {kLlama + "gpu: {chips: 8, types: [nvidia-l4]}", "a100", 8, "not in spec.gpu.types"},
           {kLlama + "gpu: {chips: 8}, poolSelector: {matchLabels: {id: h100}}", "a100", 8,
            "spec.poolSelector"},
           {kLlama + "tpu: {chips: 32}", "v6e", 16, "16 chips is not a size that spec.tpu allows"},
           {kLlama + "tpu: {topology: 2x8}", "v6e", 16, "not spec.tpu.topology 2x8"},
           {"gpu: {chips: 8}, model: {precision: fp8}", "a100", 8, "has no fp8"},
           {"gpu: {chips: 8}, model: {memory: 400Gi}", "a100", 8, "needs 400 GiB"},
           {"gpu: {chips: 8}, work: {globalBatchSize: 12}", "a100", 8,
            "do not divide spec.work.globalBatchSize 12"}}) {
    EXPECT_THAT(candidate(kMarket.rank(job(spec)), pool, chips).rejected, HasSubstr(why));
  }
}

TEST(Ranking, HasNoChoiceWhenNothingFitsOrNothingHasAPrice) {
  EXPECT_EQ(choiceOf(kMarket.rank(job("gpu: {chips: 8}, model: {parameters: 405B}"))), "nothing");
  EXPECT_EQ(choiceOf(kMarket.rank(job("gpu: {types: [nvidia-b200]}"))), "nothing");
}

TEST(Ranking, DefaultsToTheFewestChipsThatHoldTheModelAndThenKeepsThem) {
  api::TrainingJob llama = job(kLlama + "gpu: {}");
  EXPECT_EQ(candidate(kMarket.rank(llama), "a100", 4).rejected, "");
  EXPECT_EQ(candidate(kMarket.rank(llama), "h100", 2).rejected, "");
  llama.status.origin = api::Origin{"nvidia-tesla-a100", 4};
  EXPECT_EQ(candidate(kMarket.rank(llama), "h100", 4).rejected, "");
  EXPECT_EQ(candidate(kMarket.rank(job("gpu: {}, model: {parameters: 8B, method: QLoRA}")), "t4", 1).rejected,
            "");
}

TEST(Ranking, ChargesForChipsThatAJobStrandsOnItsNode) {
  const Market market{{"big", "machineType: a2-highgpu-8g, nodeHourlyUSD: 24"},
                      {"small", "machineType: a2-highgpu-1g, nodeHourlyUSD: 4"}};
  const Ranking ranking = market.rank(job("gpu: {chips: 1}"));
  EXPECT_EQ(choiceOf(ranking), "small/1");
  EXPECT_EQ(candidate(ranking, "big", 1).placement.hourly.usd(), 3);
}

TEST(Ranking, KeepsTheSizeAskedForUnlessAnotherIsClearlyCheaper) {
  const Market market{{"a100", "machineType: a2-highgpu-8g"}};
  const Ranking close = market.rank(job(kLlama + "gpu: {chips: 16, minChips: 8, maxChips: 32}"));
  EXPECT_EQ(choiceOf(close), "a100/16");
  EXPECT_THAT(candidate(close, "a100", 8).rejected, HasSubstr("a change of size must save 10%"));
  EXPECT_NE(choiceOf(market.rank(job(kLlama + "gpu: {chips: 2048, minChips: 8}"))), "a100/2048");
}

TEST(Ranking, GivesSpotToAJobWithNoCheckpointOnlyIfItIsShortOrInsists) {
  const std::string h100 = "gpu: {chips: 8, types: [nvidia-h100-80gb]}";
  EXPECT_EQ(choiceOf(kMarket.rank(job(h100))), "h100/8");
  EXPECT_EQ(choiceOf(kMarket.rank(job(h100 + ", work: {expectedRuntime: 30h}"))), "h100/8");
  EXPECT_EQ(choiceOf(kMarket.rank(job(h100 + ", work: {expectedRuntime: 20m}"))), "h100-spot/8");
  EXPECT_EQ(choiceOf(kMarket.rank(job(h100 + ", capacity: SpotOnly"))), "h100-spot/8");
}

TEST(Ranking, KeepsACheckpointThatIsNotPortableInItsFamily) {
  api::TrainingJob started = job("gpu: {chips: 16}, tpu: {chips: 16}, checkpoint: {path: /c}");
  EXPECT_EQ(choiceOf(kMarket.rank(started)), "v6e/16");
  started.status.origin = api::Origin{"nvidia-h100-80gb", 16};
  EXPECT_THAT(candidate(kMarket.rank(started), "v6e", 16).rejected, HasSubstr("spec.checkpoint.portable"));
}

TEST(Ranking, FollowsTheGoal) {
  const std::string any = kLlama + "gpu: {chips: 16, minChips: 8, maxChips: 32}, capacity: OnDemand, goal: ";
  EXPECT_EQ(choiceOf(kMarket.rank(job(any + "{}"))), "h100/16");
  EXPECT_EQ(choiceOf(kMarket.rank(job(any + "{optimize: Time}"))), "h100/32");
  EXPECT_EQ(choiceOf(kMarket.rank(job(any + "{optimize: Time, maxHourlyUSD: 100}"))), "h100/8");
  const Ranking pressed = kMarket.rank(job(any + "{deadline: 7h}"));
  EXPECT_EQ(choiceOf(pressed), "h100/32");
  EXPECT_THAT(candidate(pressed, "h100", 16).rejected, HasSubstr("spec.goal.deadline leaves 7h"));
  EXPECT_FALSE(pressed.deadlineAtRisk);
  const Ranking hopeless = kMarket.rank(job(any + "{deadline: '1970-01-01T01:00:00Z'}"));
  EXPECT_EQ(choiceOf(hopeless), "h100/32");
  EXPECT_TRUE(hopeless.deadlineAtRisk);
}

TEST(Ranking, TakesReservedCapacityAsFreeAndStillChargesForIt) {
  const Market market{{"spot", "machineType: g2-standard-8, capacity: Spot"},
                      {"reserved", "machineType: g2-standard-8, capacity: Reserved"}};
  const Ranking ranking = market.rank(job(kResumable + "gpu: {}"));
  EXPECT_EQ(choiceOf(ranking), "reserved/1");
  EXPECT_NEAR(ranking.choice()->placement.hourly.usd(), 0.8536, 1e-4);
}

TEST(Ranking, BelievesMeasuredMemoryUnlessItLooksPreallocated) {
  for (const auto& [share, fits] : std::map<double, bool>{{0.1, true}, {0.75, false}}) {
    api::TrainingJob llama = job(kLlama + "gpu: {chips: 4, minChips: 2}");
    llama.status.measurements = {{"nvidia-tesla-a100", 4, 0.01, 0.4, share}};
    EXPECT_EQ(candidate(kMarket.rank(llama), "a100", 2).rejectReason != RejectReason::Unfit, fits) << share;
  }
}

TEST(Ranking, TakesTheCheapestChipAsTheBaselineOfAJobThatNamesNone) {
  const Market market{{"a100", "machineType: a2-highgpu-1g"}, {"l4", "machineType: g2-standard-8"}};
  const Ranking ranking = market.rank(job("gpu: {chips: 1}, work: {expectedRuntime: 10h}"));
  EXPECT_NEAR(ranking.baseline->usd(), candidate(ranking, "l4", 1).cost.usd(), 0.2);
}

TEST(Ranking, WarnsOfABudgetThatWillNotLastAndOfAShortenedType) {
  const api::TrainingJob poor = job("gpu: {chips: 8}, work: {expectedRuntime: 10h}, goal: {budgetUSD: 5}");
  EXPECT_THAT(budgetWarning(poor, *kMarket.rank(poor).choice()), HasSubstr("all its work is then lost"));
  EXPECT_THAT(candidate(kMarket.rank(job("gpu: {types: [a100]}")), "a100", 1).rejected,
              HasSubstr("write it in full"));
}

TEST(Ranking, PricesTheBaselineAsAskedOnOnDemand) {
  const std::string spec =
      kResumable + "gpu: {chips: 16, types: [nvidia-h100-80gb]}, work: {expectedRuntime: 10h}";
  EXPECT_NEAR(kMarket.rank(job(spec)).baseline->usd(), 2 * 88.49 * 10, 0.01);
  const Market onlySpot{{"h100-spot", "machineType: a3-highgpu-8g, capacity: Spot"}};
  EXPECT_NEAR(onlySpot.rank(job(spec)).baseline->usd(), 2 * 88.49 * 10, 0.01);
}

}  // namespace
}  // namespace trimtab::planner
