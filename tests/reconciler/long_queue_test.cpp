// With more jobs than Tuning::shortQueue, a change steps only a few. Nothing that could start may be missed.
#include <fmt/core.h>

#include "api/names.h"
#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kJobs = 400;
const std::string kOneGpu = "gpu: {chips: 1}, work: {expectedRuntime: 10h}, ";
const std::string kTwoGpus = "gpu: {chips: 2}, work: {expectedRuntime: 10h}, ";

std::string nameOf(int number) { return fmt::format("j{:04}", number); }

class LongQueue : public ReconcilerTest {
 protected:
  LongQueue()
      : ReconcilerTest({.observer = {.jobDecided = [this](const api::TrainingJob& /*job*/) { ++steps; }}}) {}

  void start(const std::string& name, const std::string& spec) {
    submit(name, spec);
    settle();
    showPod(name);
    settle();
  }

  void fillPool() {
    for (const char* job : {"a", "b"}) start(job, kOneGpu);
  }

  void enqueue(const std::string& spec, int count = kJobs) {
    for (int job = 0; job < count; ++job) submit(nameOf(queued++), spec);
    rest();
  }

  void submitLast(const std::string& spec) {
    submit("last", spec);
    rest();
  }

  void rest() {
    for (int round = 0; round < 4; ++round, now += 2min) settle();
  }

  // The clock stands still, so only what is due at once is done.
  void react() {
    now -= 1s;
    settle();
  }

  void addPool(const std::string& name, const std::string& more = "") {
    auto pool = test::pool(
        name, fmt::format("machineType: g2-standard-8, scaling: Fixed, nodeSelector: {{pool: {}}}, {}", name,
                          more));
    pool.meta.resourceVersion = std::to_string(++version);
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  }

  void showNode(NodeView view, const std::string& pool) {
    view.ready = true;
    reconciler.apply(
        Changed<Node>{{std::move(view), std::make_shared<Labels>(Labels{{"pool", pool}}), 1, true}});
  }

  std::vector<std::string> started() const {
    std::vector<std::string> names;
    for (int job = 0; job < queued; ++job) {
      if (const JobEntry* entry = reconciler.cluster().jobs().find(nameOf(job));
          entry != nullptr && entry->job().status.live() != nullptr)
        names.push_back(nameOf(job));
    }
    return names;
  }

  int steps = 0;
  int queued = 0;
  int version = 0;
};

TEST_F(LongQueue, GivesAFreedGpuToTheFirstJobWithoutSteppingTheRest) {
  fillPool();
  enqueue(kOneGpu);
  steps = 0;
  showPod("a", 0, 0);
  react();
  EXPECT_THAT(started(), ElementsAre("j0000"));
  EXPECT_LT(steps, 50);
  now += 10s;
  settle();
  EXPECT_EQ(status("j0001").queue->position, 1);
  EXPECT_LT(steps, kJobs / 3);
}

TEST_F(LongQueue, GivesEveryNewNodeToAJobInTurn) {
  constexpr int kNodes = 30;
  fillPool();
  enqueue(kOneGpu);
  for (int node = 0; node < kNodes; ++node) showNode({.name = fmt::format("new-{}", node)}, "p");
  react();
  ASSERT_EQ(started().size(), kNodes);
  EXPECT_EQ(started().back(), nameOf(kNodes - 1));
}

TEST_F(LongQueue, BackfillsWithAShortJobFromTheVeryEnd) {
  fillPool();
  enqueue(kTwoGpus);
  now += 2h;
  enqueue(kOneGpu, 100);
  submitLast("gpu: {chips: 1}, work: {expectedRuntime: 10m}");
  showPod("a", 0, 0);
  react();
  now += 5s;
  settle();
  EXPECT_NE(status("last").live(), nullptr);
  EXPECT_THAT(started(), IsEmpty());
}

TEST_F(LongQueue, FindsTheOnlyJobThatMayUseTheFreedPool) {
  addPool("other");
  showNode({.name = "o1"}, "other");
  start("c", kOneGpu + "pools: [other]");
  fillPool();
  enqueue(kOneGpu + "pools: [p]");
  submitLast(kOneGpu);
  showPod("c", 0, 0);
  react();
  ASSERT_NE(status("last").live(), nullptr);
  EXPECT_EQ(status("last").live()->placement.pool, "other");
}

TEST_F(LongQueue, FindsTheOnlyJobWhosePodSuitsTheNewNode) {
  fillPool();
  enqueue(kOneGpu);
  submitLast(kOneGpu +
             "template: {spec: {tolerations: [{key: mine, operator: Exists}], containers: [{name: t}]}}");
  showNode({.name = "n3", .taints = {{"mine", "", "NoSchedule"}}}, "p");
  react();
  EXPECT_NE(status("last").live(), nullptr);
}

TEST_F(LongQueue, FindsAFarJobWhenTheFirstThatFitsLeavesTheRoomUnused) {
  addPool("dear", "nodeHourlyUSD: 1000");
  showNode({.name = "d1"}, "dear");
  start("c", kOneGpu + "pools: [dear]");
  fillPool();
  // It fits in the dear pool, but would rather wait for the cheap one.
  submit("first",
         "gpu: {chips: 1}, work: {steps: 36000, expectedRuntime: 10h}, checkpoint: {path: /c}, goal: "
         "{deadline: 200h}");
  rest();
  enqueue(kOneGpu + "pools: [p]");
  submitLast(kOneGpu + "pools: [dear]");
  showPod("c", 0, 0);
  react();
  ASSERT_EQ(status("last").live(), nullptr) << "the first search should have ended before this job";
  now += 5s;
  settle();
  EXPECT_EQ(status("first").live(), nullptr);
  EXPECT_THAT(condition("first", "Placed"), HasSubstr("WaitingForCheaperCapacity"));
  EXPECT_NE(status("last").live(), nullptr);
}

TEST_F(LongQueue, AdmitsAJobWhenItsPoolGetsEnoughNodes) {
  fillPool();
  addPool("other");
  showNode({.name = "o1"}, "other");
  enqueue(kOneGpu + "pools: [p]");
  submitLast(kTwoGpus + "pools: [other]");
  ASSERT_THAT(condition("last", "Admitted"), HasSubstr("NothingFits"));
  showNode({.name = "o2"}, "other");
  react();
  EXPECT_NE(status("last").live(), nullptr);
}

TEST_F(LongQueue, StartsJobsInANewPool) {
  fillPool();
  enqueue(kOneGpu + "pools: [p]");
  submitLast(kOneGpu);
  addPool("other");
  showNode({.name = "o1"}, "other");
  react();
  now += 5s;
  settle();
  EXPECT_NE(status("last").live(), nullptr);
}

TEST_F(LongQueue, StartsAJobWhenItsQuotaComesFreeThoughOthersStillLackTheirs) {
  const auto setQuota = [&](const std::string& space, double used) {
    reconciler.apply(Changed<ResourceQuota>{{space + "/q", {{"q", "requests.nvidia.com/gpu", 1, used}}}});
  };
  for (const char* space : {"team", "late"}) setQuota(space, 1);
  enqueue(kOneGpu);
  ns = "late";
  submitLast(kOneGpu);
  ASSERT_EQ(status("last").live(), nullptr);
  setQuota("late", 0);
  react();
  now += 5s;
  settle();
  EXPECT_NE(status("last").live(), nullptr);
}

TEST_F(LongQueue, BringsFarPositionsUpToDateAsJobsLeave) {
  fillPool();
  enqueue(kOneGpu);
  for (int job = 0; job < kJobs / 2; ++job) {
    submit(nameOf(job), kOneGpu, true);
    now += 5s;
    settle();
  }
  rest();
  EXPECT_NEAR(status(nameOf(kJobs - 1)).queue->position, kJobs / 2.0, kJobs / 2.0 * 0.25);
}

TEST_F(LongQueue, StepsAnUrgentJobFirstWhenNotAllCanBeInFlight) {
  reconciler.apply(Changed<PriorityClass>{{"high", 100}});
  for (int job = 0; job < 2 * kJobs; ++job) submit(nameOf(queued++), kOneGpu);
  submit("last", kOneGpu + "template: {spec: {priorityClassName: high, containers: [{name: t}]}}");
  std::size_t batches = 0;
  while (reconciler.nextTick() <= now) batches += reconciler.tick(now).size();
  EXPECT_LT(batches, kJobs);
  EXPECT_TRUE(status("last").reservation);
}

TEST_F(LongQueue, StartsAJobWithADeadlineWhenItsPredecessorsPodHasEnded) {
  enqueue(kOneGpu + "suspend: true");
  start("old", kOneGpu);
  Pod pod = *reconciler.cluster().in("local").pods.find({ns, "old-0"})->own;
  submit("old", kOneGpu, true);
  api::TrainingJob again = test::job(kOneGpu + "goal: {deadline: 30h}");
  again.meta = {.name = "old", .ns = ns, .uid = "new", .created = now};
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(again)});
  rest();
  ASSERT_THAT(condition("new", "Blocked"), HasSubstr("EarlierJobRunning"));
  pod.view.ended = true;
  reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  react();
  EXPECT_NE(status("new").live(), nullptr);
}

TEST_F(LongQueue, StartsTheGangThatHasTheClaimThoughItCameLastInItsSecond) {
  fillPool();
  for (queued = 0; queued < kJobs; ++queued) submit(nameOf(kJobs - 1 - queued), kTwoGpus);
  now += 2h;
  rest();
  for (const char* job : {"a", "b"}) showPod(job, 0, 0);
  react();
  EXPECT_THAT(started(), ElementsAre("j0000"));
}

class ManyRunning : public LongQueue {
 protected:
  static constexpr int kRunning = 100;

  void SetUp() override {
    addPool("p", "nodeHourlyUSD: 10");
    for (int node = 0; node < kRunning; ++node) showNode({.name = fmt::format("n{}", node)}, "p");
    for (; queued < kRunning; ++queued)
      submit(nameOf(queued),
             fmt::format("gpu: {{chips: 1}}, work: {{steps: 1000000}}, checkpoint: {{path: /c{}}}", queued));
    settle();
    for (int job = 0; job < kRunning; ++job) showPod(nameOf(job));
    for (int minute = 1; minute <= 20; ++minute) {
      now += 1min;
      MetricsRead read{.at = now};
      for (int job = 0; job < kRunning; ++job)
        read.samples.emplace_back(nameOf(job), MetricsSample{1, now, 60 * minute, 1.0, 0.5});
      reconciler.apply(std::move(read));
      settle();
    }
    ASSERT_TRUE(status("j0000").live()->profiled);
    steps = 0;
  }

  // With so many pools, a tick ranks only 40 jobs again. The second leaves those of the first at rest.
  void raisePriceForTwoTicks() {
    for (int pool = 0; pool < 50; ++pool) addPool(fmt::format("empty{}", pool));
    settle();
    addPool("p", "nodeHourlyUSD: 12");
    tick();
    tick();
    ASSERT_EQ(rateOf(0), HourlyRate::fromUsd(12));
    ASSERT_EQ(rateOf(kRunning - 1), HourlyRate::fromUsd(10));
  }

  HourlyRate rateOf(int job) const { return status(nameOf(job)).cost.meter.rate; }
};

TEST_F(ManyRunning, StepsNoJobForAnEditThatChangesNoChoice) {
  addPool("p", "nodeHourlyUSD: 10, maxNodes: 500");
  react();
  EXPECT_EQ(steps, 0);
}

TEST_F(ManyRunning, ChargesANewPriceAtOnce) {
  addPool("p", "nodeHourlyUSD: 12");
  react();
  EXPECT_EQ(rateOf(kRunning - 1), HourlyRate::fromUsd(12));
}

TEST_F(ManyRunning, GoesOnRankingWhenTheNextJobIsDeleted) {
  ASSERT_NO_FATAL_FAILURE(raisePriceForTwoTicks());
  int next = 0;
  while (rateOf(next) == HourlyRate::fromUsd(12)) ++next;
  submit(nameOf(next), kOneGpu, true);
  react();
  for (int job = next + 1; job < kRunning; ++job) EXPECT_EQ(rateOf(job), HourlyRate::fromUsd(12)) << job;
}

TEST_F(ManyRunning, RanksFromTheFirstJobAgainAfterASecondEdit) {
  ASSERT_NO_FATAL_FAILURE(raisePriceForTwoTicks());
  addPool("p", "nodeHourlyUSD: 14");
  react();
  for (int job = 0; job < kRunning; ++job) EXPECT_EQ(rateOf(job), HourlyRate::fromUsd(14)) << job;
}

TEST_F(ManyRunning, StopsTheJobsOfADeletedPoolAtOnce) {
  api::AcceleratorPool pool = reconciler.cluster().pools().begin()->second.resource();
  pool.meta.resourceVersion = "deleted";
  pool.meta.deleted = now;
  pool.meta.finalizers = {api::kNodesFinalizer};
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  react();
  EXPECT_EQ(status(nameOf(kRunning - 1)).live()->end, api::AttemptEnd::Paused);
}

TEST_F(ManyRunning, MovesAJobToANewCheaperPoolAtOnce) {
  addPool("cheap", "nodeHourlyUSD: 1");
  showNode({.name = "c1"}, "cheap");
  react();
  int moving = 0;
  for (int job = 0; job < kRunning; ++job) moving += status(nameOf(job)).reservation ? 1 : 0;
  EXPECT_EQ(moving, 1);
}

}  // namespace
}  // namespace trimtab::core
