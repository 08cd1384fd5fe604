// The lifecycle and planner over days of virtual time.
#include "cli/simulator/simulation.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/state/decision.h"
#include "core/state/tuning.h"
#include "tests/simulator/play.h"

namespace trimtab::simulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// One A100 a node, at $1 an hour on spot and $3 on demand.
const std::string kSpot = "machineType: a2-highgpu-1g, capacity: Spot, nodeHourlyUSD: 1";
const std::string kSteady = "machineType: a2-highgpu-1g, nodeHourlyUSD: 3";
const std::string kTenHours =
    "checkpoint: {path: /c, portable: true}, work: {steps: 36000, expectedRuntime: 10h}, ";

std::vector<std::string> runsOf(const Ledger& ledger, std::size_t job = 0) {
  std::vector<std::string> runs;
  for (const RunRecord& run : ledger.jobs.at(job).runs)
    runs.push_back(fmt::format("{}/{} {}", run.placement.pool, run.placement.chips, api::nameOf(run.how)));
  return runs;
}

std::string reasonOf(const Ledger& ledger, const char* condition) {
  return api::findCondition(ledger.jobs[0].status.conditions, condition)->reason;
}

TEST(World, BillsFromTheGrantAndLosesWorkSinceTheLastCheckpoint) {
  Play play;
  play.pool("spot", kSpot + ", idleTimeout: 0s").job(kTenHours + "gpu: {}", a100(1));
  play.scenario["pools"][0]["preemptSeconds"] = {120 + 300 + 1000};
  const Ledger ledger = play.run();
  const Duration end = 2 * (120s + 300s) + 400s + 10h;
  EXPECT_EQ(ledger.jobs[0].finished(), end);
  EXPECT_NEAR(ledger.bill.usd(), inHours(end + core::Tuning().cordonSettle), 1e-5);
  EXPECT_NEAR(ledger.jobs[0].status.cost.meter.settled.usd(), inHours(end - 240s), 1e-3);
}

TEST(World, HasAutoscaledAndFixedPoolsToo) {
  for (const char* scaling : {", scaling: Autoscaler", ", scaling: Fixed, maxNodes: 2"}) {
    const Ledger ledger =
        Play().pool("p", kSteady + scaling).job(kTenHours + "gpu: {chips: 2}", a100(2)).run();
    EXPECT_THAT(runsOf(ledger), ElementsAre("p/2 Finished"));
    EXPECT_NEAR(ledger.bill.usd(), 61, 0.5);
  }
}

TEST(World, CanDelayRefusals) {
  Play play;
  play.pool("spot", kSpot, {0}).pool("steady", kSteady).job(kTenHours + "gpu: {}", a100(1));
  EXPECT_EQ(play.run().jobs[0].runs.at(0).start, 120s);
  play.scenario["refusalSeconds"] = 500;
  EXPECT_EQ(play.run().jobs[0].runs.at(0).start, 620s);
}

TEST(Scenario, NamesTheFileLineAndFieldOfAMistake) {
  EXPECT_THAT(
      test::errorOf(readScenario("pools:\n- manifest: {}\n  bootSecond: 5\njobs: []", "s.yaml")),
      testing::AllOf(HasSubstr("s.yaml:3: pools[0].bootSecond: unknown field; did you mean \"bootSeconds\"?"),
                     HasSubstr("s.yaml:4: jobs:")));
  const Play play = Play().pool("p", kSteady).job("gpu: {}", "");
  EXPECT_THAT(test::errorOf(readScenario(dumpJson(play.scenario), "s.json")),
              HasSubstr("s.json:1: jobs[0].manifest.spec.work.steps: is required"));
}

TEST(Deadline, WaitsForSpotWhileThereIsSlack) {
  const Ledger ledger = Play()
                            .pool("spot", kSpot, {1, 1, 0, 0, 0, 1})
                            .pool("steady", kSteady)
                            .job(kTenHours + "gpu: {}, goal: {deadline: 40h}", a100(1))
                            .run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("spot/1 Preempted", "spot/1 Finished"));
}

TEST(Deadline, DoesNotCountItsOwnWaitAsTheQueueAheadOfIt) {
  const Ledger ledger = Play()
                            .pool("spot", kSpot, {1, 1, 0, 0, 0, 1})
                            .pool("steady", kSteady + ", maxNodes: 1")
                            .job(kTenHours + "gpu: {}, goal: {deadline: 19h}", a100(1))
                            .run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("spot/1 Preempted", "spot/1 Finished"));
}

TEST(Deadline, PaysWhenSpotNeverComesEvenWithSlowNews) {
  for (const int delay : {0, 600}) {
    Play play;
    play.pool("spot", kSpot, {0})
        .pool("steady", kSteady)
        .job(kTenHours + "gpu: {}, goal: {deadline: 20h}", a100(1));
    play.scenario["refusalSeconds"] = play.scenario["metricLagSeconds"] = delay;
    EXPECT_LE(play.run().jobs[0].finished().value(), 20h);
  }
}

TEST(Deadline, NeverWaitsForAPausedPool) {
  const Ledger ledger = Play()
                            .pool("spot", kSpot + ", paused: true")
                            .pool("steady", kSteady)
                            .job(kTenHours + "gpu: {}, goal: {deadline: 3d}", a100(1))
                            .run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("steady/1 Finished"));
  EXPECT_LT(ledger.jobs[0].finished().value(), 11h);
}

TEST(Deadline, DoesNotGiveUpNodesAgainAndAgainForSpotThatNeverComes) {
  for (const std::string deadline : {"20h", "3d"}) {
    const Ledger ledger =
        Play()
            .pool("spot", kSpot, {0})
            .pool("steady", kSteady)
            .job(fmt::format("{}gpu: {{}}, goal: {{deadline: {}}}", kTenHours, deadline), a100(1))
            .run();
    EXPECT_THAT(runsOf(ledger), ElementsAre("steady/1 Finished")) << deadline;
    EXPECT_LE(ledger.jobs[0].finished(), ledger.jobs[0].deadline);
    EXPECT_LT(ledger.bill.usd(), 30.5);
  }
}

Json hourly(const std::vector<int>& nodes) { return {{"stepSeconds", 3600}, {"nodes", nodes}}; }

TEST(World, RefusesNewNodesBeyondItsStockAndKeepsThoseThatAreHeld) {
  Play play;
  play.pool("p", kSteady).job(kTenHours + "gpu: {}", a100(1));
  play.scenario["pools"][0]["stock"] = hourly({0, 0, 1, 0});
  const Ledger ledger = play.run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("p/1 Finished"));
  EXPECT_GE(ledger.jobs[0].runs[0].start, 2h);
}

TEST(Stockout, OfAJobsOnlyPoolIsTriedAgainAsOftenOnTheSecondDayAsOnTheFirst) {
  for (const int refusalSeconds : {0, 300, 600}) {
    Play play;
    play.pool("p", kSteady).job(kTenHours + "gpu: {}", a100(1));
    play.scenario["pools"][0]["stock"] = {{"stepSeconds", 30 * 3600}, {"nodes", {0, 1}}};
    play.scenario["refusalSeconds"] = refusalSeconds;
    EXPECT_LT(play.run().jobs[0].runs.at(0).start, 30h + 30min) << refusalSeconds;
  }
}

TEST(DeadlineProbability, CountsOnNewNodesInAPoolThatTheJobItselfFills) {
  const Ledger ledger = Play()
                            .pool("flex", kSteady + ", capacity: FlexStart, maxNodes: 1, maxRunDuration: 4h")
                            .job(kTenHours + "gpu: {}, goal: {deadline: 20h}", a100(1))
                            .run();
  EXPECT_GT(ledger.jobs[0].deadlineProbabilities.back().first, 8h);
  for (const auto& [time, probability] : ledger.jobs[0].deadlineProbabilities)
    EXPECT_GT(probability, 0.9) << formatDuration(time);
}

TEST(World, EndsFlexStartNodesAfterAWeekAndTheJobSavesBefore) {
  const Ledger ledger =
      Play()
          .pool("flex", kSteady + ", capacity: FlexStart")
          .job("gpu: {}, checkpoint: {path: /c}, work: {steps: 720000, expectedRuntime: 200h}", a100(1))
          .run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("flex/1 Stopped", "flex/1 Finished"));
  for (const NodeRecord& node : ledger.nodes) EXPECT_LE(node.end - node.start, 7 * 24h);
}

TEST(Deadline, UsesFlexStartNodesThatHaveComeWhileABetterPoolIsSoldOut) {
  Play play;
  play.pool("best", "machineType: a2-highgpu-1g, capacity: FlexStart, nodeHourlyUSD: 1")
      .pool("next", "machineType: a2-highgpu-1g, capacity: FlexStart, nodeHourlyUSD: 1.3")
      .pool("steady", kSteady);
  play.job(kTenHours + "gpu: {}, goal: {deadline: 40h}", a100(1)).scenario["pools"][0]["stock"] = hourly({0});
  const Ledger ledger = play.run();
  EXPECT_THAT(runsOf(ledger), testing::Each(testing::StartsWith("next/1")));
  EXPECT_EQ(ledger.nodes.size(), ledger.jobs[0].runs.size());
  EXPECT_LT(ledger.bill.usd(), 14.5);
}

TEST(Deadline, GrowsAJobThatProvesSlowerThanItsGuess) {
  const Ledger ledger = Play()
                            .pool("p", kSteady)
                            .job(kTenHours + "gpu: {chips: 1, maxChips: 2}, goal: {deadline: 15h}",
                                 a100(1, 0.5) + a100(2, 0.9, 0.45))
                            .run();
  EXPECT_EQ(runsOf(ledger).at(1).substr(0, 3), "p/2");
  EXPECT_LE(ledger.jobs[0].finished().value(), 15h);
}

TEST(Deadline, ThatCannotBeMetIsReportedAndKillsNothing) {
  const Ledger ledger =
      Play().pool("p", kSteady).job(kTenHours + "gpu: {}, goal: {deadline: 5h}", a100(1)).run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("p/1 Finished"));
  EXPECT_EQ(reasonOf(ledger, "DeadlineAtRisk"), "Missed");
}

TEST(Budget, SavesAndSuspendsJustBeforeItIsPassed) {
  const Ledger ledger =
      Play().pool("p", kSteady).job(kTenHours + "gpu: {}, goal: {budgetUSD: 12}", a100(1)).run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("p/1 Stopped"));
  EXPECT_EQ(ledger.jobs[0].status.phase, api::Phase::Suspended);
  EXPECT_THAT(ledger.jobs[0].status.cost.meter.settled.usd(),
              testing::AllOf(testing::Gt(11.9), testing::Le(12)));
}

const std::string kSlice = "machineType: ct5lp-hightpu-4t, nodeHourlyUSD: 7";
std::string v5e(double speed, double use) {
  return fmt::format("{{accelerator: tpu-v5-lite-podslice, chips: 4, stepsPerSecond: {}, utilization: {}}}",
                     speed, use);
}

TEST(Pilot, KeepsItsProgressAndGoesBackIfItMeasuresWorse) {
  const Ledger ledger = Play()
                            .pool("gpu", kSteady)
                            .pool("tpu", kSlice, {0, 1})
                            .job(kTenHours + "gpu: {}, tpu: {}", a100(1) + v5e(1.2, 0.24))
                            .run();
  EXPECT_THAT(runsOf(ledger), ElementsAre("gpu/1 Stopped", "tpu/4 Stopped", "gpu/1 Finished"));
  EXPECT_THAT(ledger.jobs[0].runs[1].reason, HasSubstr("this is a pilot"));
  EXPECT_LT(ledger.jobs[0].runs[1].end - ledger.jobs[0].runs[1].start, 30min);
}

TEST(Pilot, IsNotWorthItForAShortJob) {
  const std::string brief =
      "checkpoint: {path: /c, portable: true}, work: {steps: 5400, expectedRuntime: 90m}, gpu: {}, tpu: {}";
  EXPECT_THAT(
      runsOf(
          Play().pool("gpu", kSteady).pool("tpu", kSlice, {0, 1}).job(brief, a100(1) + v5e(1.2, 0.24)).run()),
      ElementsAre("gpu/1 Finished"));
}

TEST(ProfileHistory, SpareALaterRunThePilotInTheSameNamespaceOnly) {
  Play play;
  play.pool("gpu", kSteady).pool("tpu", kSlice);
  for (const Duration submit : {0h, 20h, 40h})
    play.job(kTenHours + "gpu: {}, tpu: {}, model: {name: m}", a100(1) + v5e(1.2, 0.24), submit);
  play.scenario["jobs"][2]["manifest"]["metadata"]["namespace"] = "other";
  const Ledger ledger = play.run();
  EXPECT_THAT(runsOf(ledger, 1), ElementsAre("gpu/1 Finished"));
  EXPECT_THAT(runsOf(ledger, 2), ElementsAre("tpu/4 Stopped", "gpu/1 Finished"));
  EXPECT_NEAR(ledger.jobs[0].status.startupSeconds.value(), 300, 60);
}

TEST(OutOfMemory, LeadsToMoreMemoryAndUsesNoRetry) {
  EXPECT_THAT(runsOf(Play().pool("p", kSteady).job(kTenHours + "gpu: {}, retries: 0", a100(4)).run()),
              ElementsAre("p/1 Failed", "p/2 Failed", "p/4 Finished"));
  const Ledger pinned = Play().pool("p", kSteady).job(kTenHours + "gpu: {chips: 1}", "").run();
  EXPECT_THAT(runsOf(pinned), ElementsAre("p/1 Failed"));
  EXPECT_EQ(reasonOf(pinned, "Admitted"), "NothingFits");
}

TEST(Calm, NoSettledJobMovesInADayOfNoise) {
  for (const char* goal : {"{}", "{deadline: 60h}", "{optimize: Time}"}) {
    Play play;
    play.pool("a", kSteady).pool("b", "machineType: a2-highgpu-1g, nodeHourlyUSD: 3.05").pool("tpu", kSlice);
    for (int job = 0; job < 5; ++job) {
      play.job(fmt::format(
                   "checkpoint: {{path: /c, portable: true}}, work: {{steps: 300000, expectedRuntime: 42h}}, "
                   "gpu: {{chips: 2, minChips: 1}}, tpu: {{}}, goal: {}",
                   goal),
               a100(1, 1.01) + a100(2, 2) + v5e(2.33, 0.46));
    }
    play.scenario["noise"] = 0.05;
    for (const JobRecord& job : play.run().jobs) {
      for (const RunRecord& run : job.runs)
        EXPECT_FALSE(run.start > 2h && run.start < 26h) << goal << ": " << run.reason;
    }
  }
}

TEST(Calm, ASpotPoolThatDiesFasterThanACheckpointIsLeft) {
  Play play;
  play.pool("spot", kSpot).pool("steady", kSteady).job(kTenHours + "gpu: {}", a100(1));
  for (int seconds = 700; seconds < 100000; seconds += 700)
    play.scenario["pools"][0]["preemptSeconds"].push_back(seconds);
  const Ledger ledger = play.run();
  EXPECT_EQ(runsOf(ledger).back(), "steady/1 Finished");
  EXPECT_LT(ledger.jobs[0].finished().value(), 13h);
}

TEST(ScarcePool, GoesByPriorityAndThenToTheJobThatGainsMost) {
  const std::string brief = "checkpoint: {path: /c}, work: {steps: 7200, expectedRuntime: 2h}, gpu: {}";
  Play play;
  play.pool("spot", kSpot + ", maxNodes: 1")
      .pool("steady", kSteady)
      .job(brief, a100(1))
      .job(kTenHours + "gpu: {}", a100(1));
  EXPECT_THAT(runsOf(play.run(), 1), ElementsAre("spot/1 Finished"));
  play.scenario["priorityClasses"] = {{"urgent", 10}};
  play.scenario["jobs"][0]["manifest"]["spec"]["template"]["spec"]["priorityClassName"] = "urgent";
  EXPECT_THAT(runsOf(play.run(), 0), ElementsAre("spot/1 Finished"));
}

TEST(ScarcePool, IsSharedBySmallJobsWithoutStarvingAGang) {
  const std::string hour = "work: {steps: 3600, expectedRuntime: 1h}, ";
  Play play;
  play.pool("p", "machineType: a2-highgpu-4g, maxNodes: 2").job(hour + "gpu: {chips: 8}", a100(8), 30min);
  for (int job = 0; job < 40; ++job) play.job(hour + "gpu: {chips: 1}", a100(1), job * 20min);
  const Ledger ledger = play.run();
  EXPECT_EQ(ledger.jobs[1].runs.at(0).nodes, ledger.jobs[2].runs.at(0).nodes);
  EXPECT_LT(ledger.jobs[0].runs.at(0).start, 3h);
}

}  // namespace
}  // namespace trimtab::simulator
