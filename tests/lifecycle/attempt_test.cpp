#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using api::Phase;
using testing::HasSubstr;
using testing::StartsWith;

// Two nodes, at $10 an hour on spot and $20 on demand.
World gang(const std::string& more = "") {
  return {
      "gpu: {chips: 2}, work: {steps: 36000, expectedRuntime: 10h, stepsPerEpoch: 9000, tokensPerStep: "
      "1000}, checkpoint: {path: /c}" +
          more,
      {{"spot", "machineType: g2-standard-8, capacity: Spot, nodeHourlyUSD: 5"},
       {"steady", "machineType: g2-standard-8, nodeHourlyUSD: 10"}}};
}

World running(const std::string& more = "") {
  World world = gang(more);
  world.start();
  return world;
}

TEST(Start, ChecksThePodThenWaitsForNodesThenReleasesOnlyAWholeGang) {
  World world = gang();
  EXPECT_TRUE(actionIn<CheckPod>(world.step()));
  EXPECT_EQ(world.status().phase, Phase::Provisioning);
  EXPECT_THAT(world.lastEvent("Placed"),
              testing::MatchesRegex(R"(Starting on 2 × nvidia-l4 in spot .*\$10[0-9].*)"));
  EXPECT_THAT(world.status().reservation->reason,
              testing::MatchesRegex(R"(2 × nvidia-l4 in spot .*\$10[0-9].* next best .*\$20[0-9].*)"));

  world.supplyReservation();
  EXPECT_TRUE(actionIn<Launch>(world.step()));
  EXPECT_TRUE(world.last.urgent);
  world.createPods();
  world.seen.pods.pop_back();
  EXPECT_FALSE(actionIn<UngatePods>(world.step()));
  world.createPods();
  EXPECT_EQ(actionIn<UngatePods>(world.step())->names.size(), 2);
  EXPECT_TRUE(world.last.urgent);
}

TEST(Start, FallsBackOnAStockoutAndSaysWhatThatCosts) {
  World world = gang();
  world.step();
  world.pools["spot"].shortage = "no stock";
  world.step();
  EXPECT_EQ(world.reservation(), "steady/2");
  EXPECT_THAT(world.status().reservation->reason,
              testing::ContainsRegex(R"(spot would cost \$10[0-9.]+, but no stock)"));
}

TEST(Start, WaitsForSpotUnderSpotOnly) {
  World world = gang(", capacity: SpotOnly");
  world.pools["spot"].shortage = "no stock";
  world.step();
  EXPECT_EQ(world.status().phase, Phase::Pending);
  EXPECT_THAT(world.condition("Placed"), StartsWith("WaitingForCapacity: spot: no stock"));
  const api::JobStatus before = world.status();
  EXPECT_EQ(world.step(1h).record, before);
  world.pools["spot"].shortage = "";
  world.step();
  EXPECT_EQ(world.reservation(), "spot/2");
}

TEST(Start, LeavesAPoolWhoseNodesNeverCome) {
  World world = gang();
  world.step();
  world.seen.podCheck = PodCheck{world.now};
  world.step(9min);
  EXPECT_EQ(world.reservation(), "spot/2");
  world.step(2min);
  EXPECT_EQ(world.reservation(), "steady/2");
}

TEST(Start, ReportsARefusedPodAndTriesAgainLater) {
  World world = gang(", capacity: SpotOnly");
  world.step();
  world.seen.podCheck = PodCheck{world.now, "violates PodSecurity"};
  world.step();
  EXPECT_THAT(world.condition("Admitted"),
              testing::AllOf(StartsWith("PodRefused"), HasSubstr("violates PodSecurity")));
  EXPECT_TRUE(allocationsOf(world.job).empty());
  EXPECT_TRUE(actionIn<CheckPod>(world.step(world.last.wakeAt - world.now)));
}

TEST(Start, LetsGoOfHalfAGangButWaitsForASlowImage) {
  for (const bool whole : {false, true}) {
    World world = gang();
    world.step();
    world.supplyReservation();
    world.step();
    world.createPods();
    for (PodView& pod : world.seen.pods) pod.node = whole ? "spot-0" : "";
    if (!whole) world.seen.pods.pop_back();
    world.step(11min);
    EXPECT_EQ(world.status().attempts[0].end, whole ? std::nullopt : std::optional(AttemptEnd::NotStarted));
    EXPECT_EQ(actionIn<StopAttempt>(world.last) == nullptr, whole);
    EXPECT_EQ(world.status().failures, 0);
  }
}

TEST(Start, GivesUpAtLastOnPodsThatShowNoErrorAndTriesNoOtherPool) {
  World world = gang();
  world.step();
  world.supplyReservation();
  world.step();
  world.createPods();
  for (PodView& pod : world.seen.pods) pod.node = "spot-0";
  world.step(31min);
  EXPECT_EQ(world.status().attempts[0].end, AttemptEnd::NotStarted);
  world.endPods(1);
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.condition("Admitted"), HasSubstr("its containers had not started"));
}

TEST(Start, ReachesAWorkingPoolPastAnyNumberOfSlowFailures) {
  const char* spot = "machineType: g2-standard-8, capacity: Spot";
  World world("gpu: {}, checkpoint: {path: /c}",
              {{"a", spot}, {"b", spot}, {"c", spot}, {"d", spot}, {"steady", "machineType: g2-standard-8"}});
  for (int tries = 0; tries < 20 && world.reservation() != "steady/1"; ++tries) world.step(11min);
  EXPECT_EQ(world.reservation(), "steady/1");
}

TEST(Start, WaitsOutAFailedLookAtTheCloud) {
  World world = gang();
  world.step();
  world.pools["spot"].shortage = "HTTP 503";
  world.pools["spot"].cloudDown = true;
  world.step();
  EXPECT_EQ(world.reservation(), "spot/2");
}

TEST(End, IsNoSuccessIfADisruptionShowsAfterTheExit) {
  World world = running();
  for (PodView& pod : world.seen.pods) {
    pod.exitCode = 0;
    pod.exited = true;
  }
  EXPECT_FALSE(actionIn<StopPods>(world.step()));
  world.seen.pods[0].disruption = "TerminationByKubelet";
  world.endPods(0);
  world.step();
  EXPECT_EQ(world.status().attempts[0].end, AttemptEnd::Preempted);
}

TEST(End, IsNoSuccessIfThePodWasDeletedAsItExited) {
  World world = running();
  world.endPods(0);
  world.seen.pods[0].deleteTime = world.now + 2s;
  world.step(1h);
  EXPECT_EQ(world.status().attempts[0].end, AttemptEnd::Preempted);
}

TEST(End, ThatIsBlockedHoldsOnlyTheNodeInDoubt) {
  World world = running();
  world.seen.pods[0].disruption = "DeletionByTaintManager";
  world.seen.pods[1].ended = true;
  world.step();
  world.step(1h);
  EXPECT_THAT(allocationsOf(world.job).at(0).nodeNames, testing::ElementsAre("spot-0"));
}

TEST(End, ThatIsBlockedByAPodThatShowsNoNodeHoldsThemAll) {
  World world = running();
  world.seen.pods[0].node = {};
  world.seen.pods[0].disruption = "DeletionByTaintManager";
  world.seen.pods[1].ended = true;
  world.step();
  world.step(1h);
  EXPECT_THAT(allocationsOf(world.job).at(0).nodeNames, testing::ElementsAre("spot-0", "spot-1"));
  EXPECT_THAT(world.condition("Blocked"), testing::EndsWith("may write the checkpoint"));
}

TEST(Budget, IsBackedByALimitThatFollowsEdits) {
  World world = running(", goal: {budgetUSD: 20}");
  EXPECT_NEAR(inHours(actionIn<LimitAttempt>(world.last)->limit.value()), 2, 0.02);
  world.seen.limit = *actionIn<LimitAttempt>(world.last);
  EXPECT_FALSE(actionIn<LimitAttempt>(world.step(1h)));
  world.job.spec.goal.budget.reset();
  EXPECT_FALSE(actionIn<LimitAttempt>(world.step())->limit);
}

TEST(Start, WaitsForThePodsOfADeletedJobOfTheSameName) {
  World world = gang();
  world.seen.predecessors = {"old-pod"};
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  EXPECT_THAT(world.condition("Blocked"), HasSubstr("old-pod"));
  world.seen.predecessors.clear();
  world.step();
  EXPECT_EQ(world.reservation(), "spot/2");
  EXPECT_EQ(world.condition("Blocked"), "");
}

TEST(End, IsASuccessOnlyWhenEveryRankExitsZero) {
  World world = running();
  world.seen.pods[0].exitCode = 0;
  world.seen.pods[0].ended = true;
  EXPECT_EQ(world.step().record.phase, Phase::Running);
  world.endPods(0);
  EXPECT_EQ(world.step().record.phase, Phase::Succeeded);
  EXPECT_EQ(actionIn<RemoveFinalizers>(world.last)->names.size(), 2);
}

TEST(End, StopsASidecarThatOutlivesItsTrainer) {
  World world = running();
  for (PodView& pod : world.seen.pods) pod.exitCode = 0;
  EXPECT_EQ(actionIn<StopPods>(world.step())->names.size(), 2);
  for (PodView& pod : world.seen.pods) pod.ended = pod.failed = true;
  EXPECT_EQ(world.step().record.phase, Phase::Succeeded);
}

TEST(End, IsAPreemptionInEachOfItsDisguisesWhateverTheExitCodes) {
  const std::vector<std::function<void(World&)>> disguises{
      [](World& world) { world.seen.pods[0].disruption = "TerminationByKubelet"; },
      [](World& world) { world.seen.pods[0].deleteTime = world.now; },
      [](World& world) { world.seen.pods[0].nodeGone = true; },
      [](World& world) { world.seen.pods.pop_back(); }};
  for (const auto& disguise : disguises) {
    for (const int exitCode : {0, 1}) {
      World world = running(", retries: 0");
      disguise(world);
      EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
      world.endPods(exitCode);
      world.step(gracePeriod(world.job.spec, api::Placement{}));
      EXPECT_EQ(world.status().preemptions, 1);
      EXPECT_EQ(world.status().failures, 0);
      EXPECT_EQ(world.reservation(), "spot/2");
    }
  }
}

TEST(End, IsAPreemptionEvenIfAnotherRankFailsFirst) {
  World world = running(", retries: 0");
  world.seen.pods[0].exitCode = 1;
  world.seen.pods[0].ended = true;
  world.step();
  world.seen.pods[1].disruption = "DeletionByPodGC";
  world.endPods(137);
  world.step();
  EXPECT_EQ(world.status().attempts[0].end, AttemptEnd::Preempted);
  EXPECT_EQ(world.status().failures, 0);
}

TEST(End, OfAFailingTrainerUsesARetryAfterAPauseAndThenFailsTheJob) {
  World world = running(", retries: 1");
  world.endPods(3);
  world.step();
  EXPECT_EQ(world.reservation(), "nothing");
  world.step(world.tuning.retryDelay);
  world.start();
  world.endPods(3);
  EXPECT_EQ(world.step().record.phase, Phase::Failed);
  EXPECT_THAT(world.condition("Failed"), HasSubstr("exited with code 3"));
  EXPECT_TRUE(allocationsOf(world.job).empty());
}

TEST(End, MustBeConfirmedBeforeAnythingElseStarts) {
  World world = running();
  world.seen.pods[0].disruption = "DeletionByTaintManager";
  world.step();
  world.step(1h);
  EXPECT_EQ(world.status().attempts.size(), 1);
  EXPECT_FALSE(actionIn<RemoveFinalizers>(world.last));
  EXPECT_THAT(world.condition("Blocked"), HasSubstr("kubectl delete node spot-0"));
  world.endPods(137);
  world.step();
  EXPECT_EQ(world.condition("Blocked"), "");
}

TEST(Suspend, SavesReleasesAndResumes) {
  World world = running();
  world.job.spec.suspend = true;
  EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
  world.endPods(0);
  EXPECT_EQ(world.step().record.phase, Phase::Suspended);
  EXPECT_TRUE(allocationsOf(world.job).empty());
  world.job.spec.suspend = false;
  world.start();
  EXPECT_EQ(world.status().live()->number, 2);
}

TEST(Spend, CoversTheTimeThatChipsWereHeldEvenIfTheOperatorWasAway) {
  World world = running();
  world.now += 3h;
  world.endPods(0);
  world.step(5h);
  const api::Cost& cost = world.status().cost;
  EXPECT_NEAR(cost.meter.at(world.now + 9h).usd(), 30, 0.02);
  EXPECT_EQ(world.status().attempts[0].cost, cost.meter.settled);
  EXPECT_NEAR(cost.perEpoch->usd(), 7.5, 0.01);
  EXPECT_NEAR(cost.perMillionTokens->usd(), 30.0 / 36, 0.01);
  EXPECT_NEAR(cost.baseline->usd(), 200, 0.01);
}

TEST(Progress, AloneMakesNoWriteUrgentAndIsGuessedWithoutAGauge) {
  World world = running(", rightsizing: Disabled");
  world.step(1h);
  EXPECT_FALSE(world.step(4h).urgent);
  EXPECT_NEAR(world.status().progress.done, 0.5, 0.001);
}

TEST(Spend, IsUsefulOnceSavedAndAtMostOneIntervalIsLost) {
  World world = running();
  const HourlyRate rate = world.status().cost.meter.rate;
  world.step(1h);
  const api::SpendSplit& split = world.status().cost.split;
  EXPECT_NEAR(split.useful.usd(), (rate * 50min).usd(), 1e-5);
  EXPECT_NEAR(split.startup.usd(), (rate * 2s).usd(), 1e-5);
  world.seen.pods[0].disruption = "TerminationByKubelet";
  world.endPods(0);
  world.step();
  EXPECT_NEAR(split.lost.usd(), (rate * 10min).usd(), 1e-5);
  EXPECT_EQ(split.total(), world.status().cost.meter.settled);
}

}  // namespace
}  // namespace trimtab::core
