#include "core/lifecycle/bounded_loss.h"

#include "tests/lifecycle/world.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using api::Cause;
using api::Fault;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kJob = "work: {steps: 36000, expectedRuntime: 10h}, checkpoint: {path: /c}, ";

World inTwoPools(const std::string& spec = "gpu: {chips: 1}",
                 const char* cheap = "machineType: g2-standard-8") {
  return {kJob + spec, {{"cheap", cheap}, {"dear", "machineType: g2-standard-8, nodeHourlyUSD: 50"}}};
}

// Steps the job whenever it asks to be stepped, and returns how long it took to make a reservation.
Duration waitForReservation(World& world) {
  const Time from = world.now;
  world.seen.pods.clear();
  while (!world.status().reservation && !world.status().finished() && world.last.wakeAt != kNever)
    world.step(world.last.wakeAt - world.now);
  return world.now - from;
}

void disrupt(World& world, const std::string& reason, const std::string& pressure = "") {
  world.start();
  world.endPods(0);
  world.seen.pods[0].disruption = reason;
  world.seen.pods[0].pressure = pressure;
  world.step();
}

// Brings the pods as far as their nodes, unless they are not `scheduled`.
PodView& launch(World& world, bool scheduled = true) {
  if (!world.status().reservation) world.step();
  world.supplyReservation();
  world.step();
  world.createPods();
  world.step();
  PodView& pod = world.seen.pods[0];
  pod.gated = false;
  if (scheduled) pod.node = world.status().live()->nodeNames[0];
  return pod;
}

void giveUpAfter(World& world, Duration wait) {
  world.step(wait);
  ASSERT_EQ(world.status().attempts.back().end, AttemptEnd::NotStarted);
  world.seen.pods[0].ended = true;
  world.step();
}

TEST(BoundedLoss, NodePressureWaitsForTheNodesStatusThenBacksOffAndFailsAtTheSixth) {
  World world = inTwoPools("gpu: {chips: 1}, retries: 0");
  std::vector<Duration> pauses;
  while (!world.status().finished() && pauses.size() < 10) {
    disrupt(world, "Evicted", "Evicted: The node was low on resource: ephemeral-storage");
    EXPECT_EQ(world.status().attempts.back().fault, Fault::Node);
    EXPECT_EQ(world.status().attempts.back().placement.pool, "cheap");
    pauses.push_back(waitForReservation(world));
  }
  EXPECT_THAT(pauses, ElementsAre(10s, 10s, 10s, 20s, 40s, 0s));
  EXPECT_THAT(world.condition("Failed"), AllOf(StartsWith("NoProgress"), HasSubstr("low on resource")));
  EXPECT_EQ(world.status().failures, 0);
}

TEST(BoundedLoss, SpotPreemptionsAndDrainsBackOffAndNeverFailAJob) {
  for (const auto& [reason, cause] : {std::pair{"TerminationByKubelet", Cause::SpotPreempted},
                                      {"EvictionByEvictionAPI", Cause::PodRemoved},
                                      {"PreemptionByScheduler", Cause::PodRemoved}}) {
    World world = inTwoPools("gpu: {chips: 1}, capacity: SpotOnly, retries: 0",
                             "machineType: g2-standard-8, capacity: Spot");
    Duration pause{};
    for (int loss = 0; loss < 20; ++loss) {
      disrupt(world, reason);
      ASSERT_EQ(world.status().attempts.back().cause, cause);
      pause = waitForReservation(world);
    }
    EXPECT_FALSE(world.status().finished());
    EXPECT_EQ(pause, 24h);
  }
}

TEST(BoundedLoss, ProgressWipesTheSlateAndRepeatingTheSameStepsDoesNot) {
  for (const int gain : {0, 50}) {
    World world = inTwoPools();
    for (int attempt = 0; attempt < 7 && !world.status().finished(); ++attempt) {
      world.start();
      world.measure(1, 0.4, 100 + attempt * gain);
      world.endPods(0);
      world.seen.pods[0].disruption = world.seen.pods[0].pressure = "Evicted";
      world.step();
      waitForReservation(world);
    }
    EXPECT_EQ(world.status().finished(), gain == 0);
  }
}

TEST(BoundedLoss, HoursOfLifeAreNoProgressIfTheyEndInAnEvictionWithNoStep) {
  World world = inTwoPools();
  for (int attempt = 0; attempt < kMaxStrikes; ++attempt) {
    world.start();
    world.step(5h);
    world.endPods(0);
    world.seen.pods[0].disruption = world.seen.pods[0].pressure = "Evicted";
    world.step();
    waitForReservation(world);
  }
  EXPECT_THAT(world.condition("Failed"), StartsWith("NoProgress"));
}

TEST(BoundedLoss, APoolThatLacksADeviceIsLeftForOneThatMayHaveIt) {
  World world = inTwoPools(
      "gpu: {}, template: {spec: {containers: [{name: t, resources: {limits: {example.com/nic: 1}}}]}}");
  launch(world, false).trouble = "1 Insufficient example.com/nic";
  giveUpAfter(world, 10min);
  EXPECT_EQ(world.reservation(), "dear/1");
}

TEST(BoundedLoss, ACauseInTheJobIsNamedWaitsAtNoCostAndNeverReachesADearerPool) {
  const std::map<std::string, PodView> defects{
      {"image typo cannot be pulled", {.trouble = "ErrImagePull", .unpullable = "typo"}},
      {R"(secret "env" not found)", {.trouble = R"(CreateContainerConfigError: secret "env" not found)"}},
      {R"(secret "files" not found)",
       {.mountFailure = R"(MountVolume.SetUp failed: secret "files" not found)"}}};
  for (const auto& [words, defect] : defects) {
    World world = inTwoPools();
    for (int attempt = 1; attempt <= kMaxStrikes; ++attempt) {
      PodView& pod = launch(world);
      std::tie(pod.trouble, pod.unpullable, pod.mountFailure) =
          std::tie(defect.trouble, defect.unpullable, defect.mountFailure);
      ASSERT_EQ(world.runsOn(), "cheap/1");
      giveUpAfter(world, world.tuning.imagePullTimeout);
      if (attempt == kMaxStrikes) break;
      EXPECT_THAT(world.condition("Admitted"), HasSubstr(words));
      EXPECT_EQ(waitForReservation(world), 5min * (1 << (attempt - 1)));
    }
    EXPECT_THAT(world.condition("Failed"), AllOf(StartsWith("NoProgress"), HasSubstr(words)));
  }
}

TEST(BoundedLoss, ACauseInOneClusterIsTriedEverLessOftenThoughTheJobTrainsInAnother) {
  World world("gpu: {chips: 1}, checkpoint: {path: 'gs://b/c'}", {{"cheap", "machineType: g2-standard-8"}});
  for (const Duration pause : {5min, 40min, 320min}) {
    launch(world).unpullable = "typo";
    giveUpAfter(world, world.tuning.imagePullTimeout);
    EXPECT_EQ(waitForReservation(world), pause);
    api::Attempt trained = world.status().attempts.back();
    ++trained.number;
    trained.placement.cluster = "west";
    trained.end = AttemptEnd::Moved;
    trained.cause.reset();
    world.job.status.attempts.push_back(trained);
    world.job.status.setbacks = {};
  }
}

TEST(BoundedLoss, APoolThatTheJobCanNoLongerUseIsNoCeiling) {
  World world(
      "gpu: {chips: 1}, work: {expectedRuntime: 20m}",
      {{"cheap", "machineType: g2-standard-8, capacity: Spot"}, {"dear", "machineType: g2-standard-8"}});
  launch(world).unpullable = "typo";
  ASSERT_EQ(world.runsOn(), "cheap/1");
  giveUpAfter(world, world.tuning.imagePullTimeout);
  world.job.spec.work.expectedRuntime = 100h;
  waitForReservation(world);
  EXPECT_EQ(world.reservation(), "dear/1");
}

TEST(BoundedLoss, ACrashWaitsOutAStockoutUnlessTheJobHasTrainedBefore) {
  for (const bool trained : {false, true}) {
    World world = inTwoPools();
    if (trained) world.job.status.progress.step = 500;
    world.start();
    world.endPods(1);
    world.pools.at("cheap") = {.pool = world.pools.at("cheap").pool, .shortage = "out of stock"};
    world.step();
    world.step(1h);
    EXPECT_EQ(world.reservation(), trained ? "dear/1" : "nothing");
    if (!trained) {
      EXPECT_THAT(world.condition("Placed"), HasSubstr("a cause in the job itself"));
    }
  }
}

TEST(BoundedLoss, AMissingConfigMapOrALostRaceForQuotaBuysNothingAnywhere) {
  for (PodCheck check : {PodCheck{.missing = "ConfigMap absent does not exist"},
                         PodCheck{.refusal = "exceeded quota: share", .quota = "share"}}) {
    World world = inTwoPools();
    world.step();
    check.reservedAt = world.status().reservation->since;
    world.seen.podCheck = check;
    world.step();
    EXPECT_THAT(world.condition("Admitted"), HasSubstr(check.missing + check.refusal));
    EXPECT_EQ(waitForReservation(world), world.tuning.stockoutBackoff);
    EXPECT_EQ(world.reservation(), "cheap/1");
  }
}

TEST(BoundedLoss, AnUnboundClaimIsNamedBeforeAnyNodeIsBoughtUnlessItWaitsForItsPod) {
  World world = inTwoPools(
      "gpu: {}, template: {spec: {containers: [{name: t}], volumes: [{name: v, persistentVolumeClaim: "
      "{claimName: data}}]}}");
  world.seen.clusters["local"].volumes["data"] = {.unbound = true};
  world.step();
  EXPECT_THAT(world.condition("Placed"), StartsWith("WaitingForVolume"));
  world.step(30s);
  EXPECT_THAT(world.condition("Admitted"), HasSubstr("PersistentVolumeClaim data is not bound"));

  world.seen.clusters["local"].volumes["data"].bindsWithPod = true;
  launch(world, false);
  giveUpAfter(world, 10min);
  EXPECT_THAT(world.condition("Admitted"), AllOf(StartsWith("CannotStart"), HasSubstr("data was not bound")));
}

TEST(BoundedLoss, MemoryGrowsThreeTimesOrAsFarAsMaxChipsAllows) {
  for (const auto& [gpu, sizes] :
       {std::pair{"{}", std::vector{1, 2, 4, 8}}, {"{maxChips: 32}", {1, 2, 4, 8, 16, 32}}}) {
    World world(kJob + std::string("gpu: ") + gpu, {{"p", "machineType: g2-standard-8"}});
    std::vector<int> tried;
    while (!world.status().finished() && tried.size() < 10) {
      world.start();
      tried.push_back(world.status().live()->placement.chips);
      world.endPods(1);
      world.seen.pods[0].outOfMemory = true;
      world.step();
      waitForReservation(world);
    }
    EXPECT_EQ(tried, sizes);
    EXPECT_THAT(world.condition("Failed"), StartsWith("OutOfMemory"));
  }
}

TEST(BoundedLoss, AWorkingInitContainerIsReportedAndLeftToFinish) {
  World world = inTwoPools();
  PodView& pod = launch(world);
  pod.initializing = true;
  pod.initTime = world.now;
  world.step(5h);
  EXPECT_THAT(world.condition("Stalled"), StartsWith("Initializing"));
  // The trainer's image gets its own time to be pulled.
  pod.initializing = false;
  pod.initTime = world.now;
  world.step(20min);
  pod.started = true;
  world.step();
  EXPECT_TRUE(inState<state::Running>(world.status()));
  EXPECT_EQ(world.condition("Stalled"), "");
}

TEST(BoundedLoss, ANodeThatTheSchedulerRefusedIsNotOfferedAgain) {
  World world = inTwoPools("gpu: {chips: 1}", "machineType: g2-standard-8, maxNodes: 3");
  world.pools.at("cheap").nodes = {{.name = "a", .ready = true, .foreignPods = true},
                                   {.name = "b", .ready = true}};
  launch(world, false).trouble = "1 node(s) didn't match pod anti-affinity rules";
  ASSERT_THAT(world.status().live()->nodeNames, ElementsAre("a"));
  giveUpAfter(world, world.tuning.imagePullTimeout);
  EXPECT_EQ(world.status().attempts.back().cause, Cause::NodeRefused);
  launch(world);
  EXPECT_THAT(world.status().live()->nodeNames, ElementsAre("b"));
}

TEST(BoundedLoss, TheSchedulerChoosesAmongNodesForAConstraintThatOnlyItCanJudge) {
  World world = inTwoPools(
      "gpu: {}, template: {spec: {containers: [{name: t}], affinity: {podAffinity: "
      "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}}}");
  world.pools.at("cheap").nodes = {{.name = "a", .ready = true},
                                   {.name = "b", .ready = true},
                                   {.name = "full", .ready = true, .foreignChips = 1}};
  world.step();
  world.supplyReservation();
  EXPECT_THAT(actionIn<Launch>(world.step())->alternatives, ElementsAre("b"));
  world.createPods();
  world.seen.pods[0].node = "b";
  world.step();
  EXPECT_THAT(world.status().live()->nodeNames, ElementsAre("b"));
}

TEST(BoundedLoss, AMoveWhoseNodesCannotBeHeldIsDropped) {
  World world = inTwoPools();
  world.pools.at("cheap").shortage = "out of stock";
  world.start();
  world.pools.at("cheap").shortage = "";
  world.measure(1, 0.4);
  ASSERT_EQ(world.reservation(), "cheap/1");
  world.supplyReservation(false);
  for (int minute = 0; minute < 11; ++minute) {
    world.seen.sample = MetricsSample{1, world.now + 1min, 200 + 60 * minute, 1.0, 0.4, 0.5};
    world.step(1min);
  }
  EXPECT_THAT(world.lastEvent("TargetDropped"), HasSubstr("could not be tainted"));
  EXPECT_EQ(world.status().cost.meter.rate, HourlyRate::fromUsd(50));
}

TEST(BoundedLoss, AJobThatCannotBeReadStillEndsOrIsSuspendedAndStartsNothing) {
  for (const bool suspends : {false, true}) {
    World world = inTwoPools();
    world.start();
    world.job.errors = {{"spec.goal.deadline", "write it like 48h"}};
    world.job.spec.suspend = suspends;
    world.step();
    EXPECT_EQ(actionIn<StopAttempt>(world.last) != nullptr, suspends);
    world.endPods(0);
    world.step();
    EXPECT_EQ(world.status().phase, suspends ? api::Phase::Suspended : api::Phase::Succeeded);
    EXPECT_EQ(world.status().cost.meter.rate, HourlyRate{});
    world.job.spec.suspend = false;
    world.step();
    EXPECT_EQ(world.reservation(), "nothing");
  }
}

TEST(BoundedLoss, AJobSavesAndLeavesAPoolThatIsBeingDeleted) {
  World world = inTwoPools();
  world.start();
  world.pools.at("cheap").pool.deleting = true;
  EXPECT_TRUE(actionIn<StopAttempt>(world.step()));
  world.endPods(0);
  world.step();
  EXPECT_EQ(world.reservation(), "dear/1");
  EXPECT_FALSE(world.status().attempts.back().fault);
}

}  // namespace
}  // namespace trimtab::core
