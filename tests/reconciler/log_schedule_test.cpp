#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;

ReconcilerOptions readingLogs() {
  ReconcilerOptions options;
  options.readsLogs = true;
  return options;
}

class Logs : public ReconcilerTest {
 protected:
  // Prometheus answers, and has no series for any job.
  Logs() : ReconcilerTest(readingLogs()) { reconciler.apply(MetricsRead{now}); }

  // The trainer takes two steps per second, and only the rank `reporting` prints them.
  void answer(LogRequest request) {
    if (const auto* keep = std::get_if<KeepLogs>(&request)) {
      for (const PodLog& log : keep->logs) kept.insert(log.rank);
      return reconciler.logs().complete({keep->job.uid}, now);
    }
    auto& read = std::get<ReadProgress>(request);
    ++reads[read.jobUid];
    const auto step = 2 * static_cast<int>(inSeconds(now - began));
    const std::string text =
        read.log.rank == reporting ? fmt::format("iteration {}/100000 |", step) : "ready";
    read.tail.absorb(formatMicroTime(now) + " " + text + "\n", now);
    reconciler.logs().complete({read.jobUid, read.ticket, read.tail}, now);
  }

  void runFor(Duration length) {
    for (const Time end = now + length; now < end;) {
      now = std::max(now, std::min({end, reconciler.logs().nextDue(), reconciler.nextTick()})) - 1s;
      settle();
      while (auto request = reconciler.logs().takeDue(now)) answer(std::move(*request));
    }
  }

  void startTwoRanks() {
    submit("job");
    settle();
    for (const int rank : {0, 1}) showPod("job", rank);
  }

  const Time began = now;
  int reporting = 0;
  std::map<std::string, int> reads;
  std::set<int> kept;
};

TEST_F(Logs, GiveTheSpeedAndTheTotalEvenFromTheLastRank) {
  reporting = 1;
  startTwoRanks();
  runFor(20min);
  const api::Progress& progress = status("job").progress;
  EXPECT_EQ(progress.signal, api::StepSignal::Log);
  EXPECT_EQ(progress.totalSteps, 100000);
  ASSERT_EQ(status("job").measurements.size(), 1);
  EXPECT_NEAR(status("job").measurements[0].stepsPerSecond.value_or(0), 2, 0.01);
  EXPECT_TRUE(progress.eta);
}

TEST_F(Logs, WithNoStepLeaveProgressUnknown) {
  reporting = -1;
  startTwoRanks();
  runFor(20min);
  EXPECT_EQ(textAt(api::toJson(status("job")), {"display", "progress"}), "unknown");
}

TEST_F(Logs, OfRankZeroAndOfTheRankThatFailedAreKept) {
  startTwoRanks();
  runFor(5s);
  showPod("job", 1, 1);
  runFor(1min);
  EXPECT_THAT(kept, ElementsAre(0, 1));
}

TEST_F(Logs, AreReadAtOneRateHoweverManyJobsThereAre) {
  constexpr int kJobs = 700;
  const auto pool = test::pool("big",
                               "accelerator: nvidia-l4, chipsPerNode: 64, nodeHourlyUSD: 1, scaling: Fixed, "
                               "maxNodes: 11, nodeSelector: {pool: big}");
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  for (int node = 0; node < 11; ++node)
    reconciler.apply(Changed<Node>{{{.name = fmt::format("big-{}", node), .ready = true},
                                    std::make_shared<Labels>(Labels{{"pool", "big"}}),
                                    64,
                                    true}});
  for (int job = 0; job < kJobs; ++job) submit(std::to_string(job), "gpu: {chips: 1}");
  runFor(5s);
  for (int job = 0; job < kJobs; ++job) showPod(std::to_string(job));
  runFor(2min);
  reads.clear();
  runFor(75s);
  int total = 0;
  for (const auto& [job, count] : reads) total += count;
  EXPECT_LE(total, 751);
  EXPECT_EQ(reads.size(), kJobs);
}

TEST(LogTail, AsksForFewerLinesAfterAReplyThatWasCut) {
  LogTail tail{progress::StepTracker({})};
  tail.absorb(std::string(kMaxLogBytes, 'x'), Time());
  EXPECT_EQ(tail.lines, kMinTailLines);
}

TEST(KeptEnd, ShowsABarOnceAndNeverPassesItsLimit) {
  EXPECT_EQ(endToKeep("start\n\r 1%\r 2%\r\nTraceback\n"), "start\n 2%\nTraceback\n");
  EXPECT_EQ(endToKeep(std::string(kMaxLogBytes, 'x') + "end").size(), kMaxKeptBytes);
}

TEST(KeptEnd, GetsTheTerminationMessageOnce) {
  const std::string kept = withEnding("tick\n", "disk full");
  EXPECT_EQ(kept, "tick\n[The log ended with these lines.]\ndisk full\n");
  EXPECT_EQ(withEnding(kept, "disk full"), kept);
}

}  // namespace
}  // namespace trimtab::core
