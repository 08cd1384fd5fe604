// How jobs share a full pool, over days of virtual time.
#include "tests/simulator/play.h"

namespace trimtab::simulator {
namespace {

// Nodes of eight A100s.
struct Rack : Play {
  explicit Rack(int nodes = 1) {
    pool(
        "rack",
        fmt::format(
            "accelerator: nvidia-tesla-a100, chipsPerNode: 8, nodeHourlyUSD: 8, scaling: Fixed, maxNodes: {}",
            nodes));
    scenario["priorityClasses"] = {{"high", 100}, {"middling", 50}};
  }

  // `hours` is how long it really takes, and `promised` what its owner says.
  Rack& add(int chips, double hours, Duration submit, const std::string& more = kResumable,
            double promised = 0) {
    job(fmt::format("gpu: {{chips: {}}}, work: {{steps: {:.0f}, expectedRuntime: {:.0f}s}}, {}", chips,
                    hours * 3600, (promised > 0 ? promised : hours) * 3600, more),
        a100(chips), submit);
    return *this;
  }

  static constexpr const char* kResumable = "checkpoint: {path: /c}";
};

std::string within(const std::string& deadline) {
  return "checkpoint: {path: /c}, goal: {deadline: " + deadline + "}";
}
std::string high(const std::string& more = "") {
  return "template: {spec: {priorityClassName: high, " + more + "containers: [{name: t}]}}";
}

Duration start(const Ledger& ledger, std::size_t job) { return ledger.jobs.at(job).runs.at(0).start; }
bool onTime(const JobRecord& job) { return job.runs.back().end <= job.deadline; }
long displacements(const JobRecord& job) {
  return std::ranges::count(job.status.attempts, api::AttemptEnd::Displaced, &api::Attempt::end);
}

TEST(Preemption, HasLowerPrioritiesSaveAndUseNoRetry) {
  const Ledger ledger = Rack().add(1, 20, 0s).add(1, 20, 0s).add(8, 2, 1h, high()).run();
  EXPECT_LT(start(ledger, 2), 1h + 5min);
  for (const JobRecord& victim : std::span(ledger.jobs).first(2)) {
    EXPECT_EQ(victim.runs.at(0).how, RunEnd::Stopped);
    EXPECT_EQ(victim.runs.size(), 2);
    EXPECT_EQ(displacements(victim), 1);
    EXPECT_EQ(victim.status.failures + victim.status.preemptions, 0);
    EXPECT_EQ(victim.status.phase, api::Phase::Succeeded);
  }
}

TEST(Preemption, SparesAJobThatCannotResumeAndHonoursNever) {
  for (const auto& [victim, urgent] : {std::pair<std::string, std::string>{"retries: 1", high()},
                                       {"checkpoint: {path: /c}, rightsizing: Recommend", high()},
                                       {Rack::kResumable, high("preemptionPolicy: Never, ")}}) {
    const Ledger ledger = Rack().add(8, 5, 0s, victim).add(8, 2, 1h, urgent).run();
    EXPECT_EQ(ledger.jobs[0].runs.size(), 1) << victim << urgent;
  }
}

TEST(Preemption, TakesOnlyTheVictimsThatLoseLeast) {
  const Ledger ledger =
      Rack().add(4, 9, 0s).add(2, 9, 0s).add(1, 9, 0s).add(1, 9, 0s).add(1, 2, 1h, high()).run();
  EXPECT_EQ(displacements(ledger.jobs[0]) + displacements(ledger.jobs[1]), 0);
  EXPECT_EQ(displacements(ledger.jobs[2]) + displacements(ledger.jobs[3]), 1);
}

TEST(Preemption, ForADeadlineNeedsAVictimThatCanSpareTheTime) {
  const Ledger spare = Rack().add(8, 10, 0s, within("20h")).add(8, 2, 1h, within("3h")).run();
  EXPECT_TRUE(onTime(spare.jobs[0]));
  EXPECT_TRUE(onTime(spare.jobs[1]));
  const Ledger tight = Rack().add(8, 10, 0s, within("11h")).add(8, 2, 1h, within("3h")).run();
  EXPECT_EQ(tight.jobs[0].runs.size(), 1);
  const Ledger relaxed = Rack().add(8, 10, 0s, within("40h")).add(8, 2, 1h, within("20h")).run();
  EXPECT_EQ(relaxed.jobs[0].runs.size(), 1);
}

TEST(Preemption, NeverGoesBackAndForth) {
  // The second takes far longer than it said, and so uses up the first one's slack.
  const Ledger ledger = Rack().add(8, 10, 0s, within("16h")).add(8, 8, 1h, within("3h"), 2).run();
  EXPECT_EQ(displacements(ledger.jobs[0]), 1);
  EXPECT_EQ(displacements(ledger.jobs[1]), 0);
}

TEST(Preemption, LeavesAloneAVictimThatHasStartedAgainElsewhere) {
  const std::string quick = "checkpoint: {path: /c, saveTime: 10s}";
  const Ledger ledger = Rack(2)
                            .add(4, 30, 0s, "retries: 1")
                            .add(2, 30, 0s, "retries: 1")
                            .add(4, 20, 10min, "checkpoint: {path: /c, saveTime: 10m}")
                            .add(2, 20, 15min, quick)
                            .add(2, 20, 17min, quick)
                            .add(8, 2, 2h, high())
                            .run();
  EXPECT_LT(start(ledger, 5), 2h + 15min);
  for (const JobRecord& job : ledger.jobs) EXPECT_LE(displacements(job), 1);
}

TEST(Preemption, GivesWhatAVictimFreesToAHigherPriorityThatComesMeanwhile) {
  const Ledger ledger =
      Rack()
          .add(8, 20, 0s, "checkpoint: {path: /c, saveTime: 10m}")
          .add(8, 5, 1h, "template: {spec: {priorityClassName: middling, containers: [{name: t}]}}")
          .add(8, 1, 61min, high())
          .run();
  EXPECT_LT(start(ledger, 2), 1h + 15min);
  EXPECT_GT(start(ledger, 1), start(ledger, 2));
}

TEST(Preemption, IsNotHeldUpByAJobAheadThatNeverPreempts) {
  const Ledger ledger =
      Rack()
          .add(8, 40, 0s)
          .add(8, 2, 1h, high("preemptionPolicy: Never, "))
          .add(8, 2, 2h, "template: {spec: {priorityClassName: middling, containers: [{name: t}]}}")
          .run();
  EXPECT_LT(start(ledger, 2), 2h + 5min);
  EXPECT_LT(start(ledger, 1), 4h + 15min);
}

TEST(Preemption, ForAMoveIsNotRepeatedWhileTheGainIsInDoubt) {
  for (const char* deadline : {"3h12m", "3h36m"}) {
    Rack rack;
    for (const int chips : {4, 1, 1, 1}) rack.add(chips, 8, 0s);
    rack.job(
        "gpu: {chips: 1, maxChips: 4}, work: {steps: 14400, expectedRuntime: 2h48m}, " + within(deadline),
        a100(1) + a100(2, 1.35) + a100(4, 1.82), 10min);
    const Ledger ledger = rack.run();
    for (const JobRecord& job : ledger.jobs) EXPECT_LE(job.runs.size(), 4) << deadline;
  }
}

TEST(Backfill, UsesGatheredChipsOnlyForJobsThatWillBeGoneInTime) {
  const Ledger ledger =
      Rack().add(1, 10, 0s, "retries: 1").add(8, 2, 10min).add(1, 1, 2h).add(1, 20, 2h).run();
  EXPECT_LT(start(ledger, 2), 2h + 1min);
  EXPECT_LT(start(ledger, 1), 10h + 20min);
  EXPECT_GT(start(ledger, 3), start(ledger, 1));
}

TEST(Backfill, ByJobsThatOverrunCannotPutAGangOffForEver) {
  Rack rack;
  rack.add(1, 4, 0s).add(8, 1, 10min);
  for (int hour = 1; hour < 40; ++hour) rack.add(1, 3, hour * 1h + 30min, Rack::kResumable, 0.5);
  EXPECT_LT(start(rack.run(), 1), 8h);
}

TEST(Fairness, LetsNoLaterJobWithADistantDeadlineOvertake) {
  Rack rack;
  rack.add(8, 2, 0s).add(8, 1, 1min);
  for (int later = 0; later < 20; ++later) rack.add(8, 1, 2min + later * 1min, within("30d"));
  EXPECT_LT(start(rack.run(), 1), 2h + 15min);
}

TEST(Fairness, LetsNoStreamOfDeadlinesStarveAJob) {
  Rack rack;
  rack.add(8, 1, 0s, within("2h")).add(8, 3, 1min);
  for (int hour = 0; hour < 60; ++hour) rack.add(8, 1, hour * 1h + 30min, within("3h"));
  EXPECT_LT(rack.run().jobs[1].runs.back().end, 18h);
}

TEST(Fairness, LetsNoStreamOfGangsStarveAJobOfOneChip) {
  Rack rack;
  rack.add(8, 1, 0s).add(1, 1, 10min);
  for (int hour = 0; hour < 20; ++hour) rack.add(8, 1, hour * 1h + 30min);
  EXPECT_LT(start(rack.run(), 1), 2h + 30min);
}

TEST(Fairness, KeepsNoChipsForAGangThatCanNeverFit) {
  const Ledger ledger = Play()
                            .pool("rack", "machineType: a2-highgpu-1g, scaling: Fixed, maxNodes: 8", {2})
                            .job("gpu: {chips: 4}, work: {steps: 3600, expectedRuntime: 1h}", a100(4))
                            .job("gpu: {chips: 1}, work: {steps: 3600, expectedRuntime: 1h}", a100(1), 2h)
                            .run();
  EXPECT_THAT(api::findCondition(ledger.jobs[0].status.conditions, "Admitted")->message,
              testing::HasSubstr("needs 4 nodes in one zone, and this Fixed pool has 2"));
  EXPECT_LT(start(ledger, 1), 2h + 1min);
}

}  // namespace
}  // namespace trimtab::simulator
