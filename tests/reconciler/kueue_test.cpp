#include <fstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::string kJob = "gpu: {chips: 1}, checkpoint: {path: /c}, retries: 0, work: {expectedRuntime: 10h}";

// The fixture's pool "p" is the cheaper of two, and each has a flavor of its name.
class Kueue : public ReconcilerTest {
 protected:
  void SetUp() override {
    ReconcilerTest::SetUp();
    const auto pool = test::pool(
        "q", "machineType: g2-standard-8, nodeHourlyUSD: 5, scaling: Autoscaler, nodeSelector: {pool: q}");
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
    reconciler.apply(KueueDetected{true});
    reconciler.apply(Changed<LocalQueue>{{"team/default", "cq"}});
    for (const std::string name : {"p", "q"})
      reconciler.apply(Changed<ResourceFlavor>{{name, {name, {{"pool", name}}}}});
    setUse(0, 0);
  }

  // Each flavor has a quota of one GPU.
  void setUse(double inP, double inQ) {
    reconciler.apply(Changed<ClusterQueue>{
        {"cq", "", {{"p", "nvidia.com/gpu", 1, 0, 0, inP}, {"q", "nvidia.com/gpu", 1, 0, 0, inQ}}}});
  }

  const api::WorkloadRef& refOf(const std::string& job) const {
    return status(job).reservation ? *status(job).reservation->workload
                                   : *status(job).attempts.back().workload;
  }

  void show(const std::string& job, WorkloadView view) {
    view.name = refOf(job).name;
    view.considered = true;
    reconciler.apply(Changed<Workload>{{"team/" + view.name, job, view}});
    settle();
  }

  static WorkloadView admittedTo(const std::string& flavor) {
    return {.quotaReserved = true, .admitted = true, .flavors = {{"nvidia.com/gpu", flavor}}};
  }

  void run(const std::string& job, const std::string& spec = kJob) {
    submit(job, spec);
    settle();
    show(job, admittedTo("p"));
    setUse(1, 0);
    showPod(job);
    settle();
  }

  template <class Action>
  long count() const {
    return std::ranges::count_if(actions,
                                 [](const JobAction& each) { return std::holds_alternative<Action>(each); });
  }
};

TEST_F(Kueue, GivesQuotaBeforeAnyNodeIsAskedFor) {
  setUse(1, 0);
  submit("job", kJob);
  settle();
  EXPECT_EQ(refOf("job").flavor, "q");
  EXPECT_EQ(count<CreateWorkload>(), 1);
  const auto wanted = [&] {
    return reconciler.cluster().jobs().find("job")->allocations.at(0)->stage == Allocation::Stage::Reserved;
  };
  EXPECT_FALSE(wanted());
  show("job", admittedTo("q"));
  EXPECT_TRUE(wanted());
}

TEST_F(Kueue, IsAskedForEachFlavorsQuotaOnlyOnce) {
  for (const char* job : {"a", "b", "c"}) submit(job, kJob);
  settle();
  EXPECT_EQ(refOf("a").flavor + refOf("b").flavor + refOf("c").flavor, "pqp");
  EXPECT_TRUE(refOf("c").pending);
}

TEST_F(Kueue, KeepsAWaitingJobAtNoCostUntilAnyFlavorHasQuota) {
  setUse(1, 1);
  submit("job", kJob);
  settle();
  show("job", {.message = "insufficient unused quota"});
  now += 24h;
  settle();
  EXPECT_THAT(condition("job", "Placed"), AllOf(StartsWith("WaitingForQuota"), HasSubstr("insufficient")));
  EXPECT_TRUE(reconciler.cluster().jobs().find("job")->allocations.empty());
  EXPECT_EQ(count<DeleteWorkload>(), 0);
  setUse(1, 0);
  settle();
  EXPECT_EQ(refOf("job").flavor, "q");
  EXPECT_GE(count<DeleteWorkload>(), 1);
}

TEST_F(Kueue, ThatGivesAnotherPoolsFlavorStartsNothing) {
  submit("job", kJob);
  settle();
  show("job", admittedTo("q"));
  EXPECT_TRUE(status("job").attempts.empty());
  EXPECT_THAT(status("job").avoid.at(0).message, HasSubstr("flavor q"));
}

TEST_F(Kueue, EvictsWithNoRetryAndNoBlame) {
  run("job");
  WorkloadView evicted = admittedTo("p");
  evicted.eviction = "Preempted";
  show("job", evicted);
  EXPECT_EQ(count<DeleteWorkload>(), 0);
  showPod("job", 0, 143);
  settle();
  EXPECT_EQ(status("job").attempts.at(0).end, api::AttemptEnd::Displaced);
  EXPECT_EQ(status("job").failures + status("job").preemptions + status("job").setbacks.strikes, 0);
  EXPECT_TRUE(status("job").avoid.empty());
  EXPECT_TRUE(status("job").reservation);
  EXPECT_GE(count<DeleteWorkload>(), 1);
}

TEST_F(Kueue, ThatEvictsEveryAttemptBeforeItTrainsCausesABackOff) {
  submit("job", kJob + ", pools: [p]");
  settle();
  WorkloadView evicted = admittedTo("p");
  evicted.eviction = "Preempted";
  for (int attempt = 0; attempt < 3; ++attempt) {
    show("job", admittedTo("p"));
    showPod("job");
    settle();
    show("job", evicted);
    showPod("job", 0, 143);
    settle();
  }
  EXPECT_THAT(condition("job", "Placed"), StartsWith("BackingOff"));
  EXPECT_EQ(status("job").failures, 0);
}

TEST_F(Kueue, WhoseAdmissionCheckFailsIsNotAskedAgainAtOnce) {
  submit("job", kJob + ", pools: [p]");
  settle();
  show("job", {.quotaReserved = true, .eviction = "AdmissionCheck"});
  EXPECT_FALSE(status("job").reservation);
  now += 2min;
  settle();
  EXPECT_TRUE(status("job").reservation);
}

TEST_F(Kueue, ThatFindsAJobOutOfSyncEndsTheAttemptWithTheReason) {
  run("job");
  WorkloadView differing = admittedTo("p");
  differing.outOfSync = true;
  show("job", differing);
  EXPECT_EQ(status("job").attempts.at(0).end, api::AttemptEnd::NotStarted);
  EXPECT_THAT(status("job").attempts.at(0).message, HasSubstr("a webhook may be changing the Job"));
}

TEST_F(Kueue, ThatAdmitsOnlyOneSliceGetsItsQuotaBack) {
  for (const char* name : {"left", "right"}) {
    const auto pool = test::pool(name, "machineType: ct5lp-hightpu-4t, topology: 2x4, scaling: Autoscaler");
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  }
  reconciler.apply(Changed<ResourceFlavor>{{"tpu", {"tpu"}}});
  reconciler.apply(Changed<ClusterQueue>{{"cq", "", {{"tpu", "google.com/tpu", 16}}}});
  submit("job", "tpu: {chips: 16, slices: 2}");
  settle();
  show("job", {.quotaReserved = true, .admitted = true, .flavors = {{"google.com/tpu", "tpu"}}});
  EXPECT_EQ(count<DeleteWorkload>(), 0);
  now += 11min;
  settle();
  EXPECT_THAT(events["job"], testing::Contains(HasSubstr("admitted only 1 of its 2 slices")));
  EXPECT_GE(count<DeleteWorkload>(), 1);
  EXPECT_TRUE(status("job").attempts.empty());
}

TEST_F(Kueue, ThatAdmitsAGangToAFullPoolHasChipsGatheredForIt) {
  const std::string small = "gpu: {chips: 1}, pools: [p]";
  reconciler.apply(Changed<ClusterQueue>{{"cq", "", {{"p", "nvidia.com/gpu", 2}}}});
  ns = "unqueued";
  for (const char* job : {"a", "b", "later"}) {
    submit(job, small);
    settle();
  }
  ns = "team";
  submit("gang", "gpu: {chips: 2}");
  settle();
  show("gang", admittedTo("p"));
  for (const char* job : {"a", "b"}) {
    showPod(job, 0, 0);
    settle();
  }
  EXPECT_NE(status("gang").live(), nullptr);
  EXPECT_TRUE(status("later").attempts.empty());
}

TEST_F(Kueue, HasALateJobStopFirstIfItsQuotaCoversOnlyOneAttempt) {
  const auto setQuota = [&](double used) {
    reconciler.apply(Changed<ClusterQueue>{{"cq", "", {{"p", "nvidia.com/gpu", 2, 0, 0, used}}}});
  };
  setQuota(1);
  submit("job",
         "gpu: {chips: 1, maxChips: 2}, checkpoint: {path: /c}, work: {expectedRuntime: 10h}, goal: "
         "{deadline: 8h}");
  settle();
  show("job", admittedTo("p"));
  ASSERT_NE(status("job").live(), nullptr) << testing::PrintToString(events["job"]);
  showPod("job");
  setQuota(2);
  const auto train = [&](int minutes) {
    for (int minute = 0; minute < minutes; ++minute, now += 1min) {
      reconciler.apply(MetricsRead{now, {{"job", {.attempt = 1, .at = now, .compute = 0.6, .memory = 0.5}}}});
      settle();
    }
  };
  train(30);
  ASSERT_FALSE(status("job").live()->end);
  setQuota(1);
  train(2);
  EXPECT_THAT(status("job").live()->message, HasSubstr("Kueue has no quota for both"));
}

TEST_F(Kueue, MakesNoPromiseAboutTheDeadlineOfAWaitingJob) {
  setUse(1, 1);
  submit("job", kJob + ", goal: {deadline: 20h}");
  settle();
  EXPECT_THAT(condition("job", "DeadlineAtRisk"), StartsWith("StartUnknown"));
}

TEST_F(Kueue, ThatCannotBeReadHoldsBackOnlyItsOwnJobs) {
  reconciler.apply(KueueDetected{true, {"workloads"}});
  submit("queued", kJob);
  ns = "unqueued";
  submit("free", kJob);
  settle();
  EXPECT_THAT(condition("queued", "Admitted"), HasSubstr("cannot list Kueue's workloads"));
  EXPECT_NE(status("free").live(), nullptr);
}

TEST_F(Kueue, IsNotMadeToEvictAgainAndAgainForNodesThatNeverCome) {
  setUse(1, 1);
  submit("job", kJob + ", pools: [q]");
  settle();
  EXPECT_EQ(status("job").phase, api::Phase::Pending);
  show("job", admittedTo("q"));
  auto paused = test::pool(
      "q", "machineType: g2-standard-8, scaling: Autoscaler, nodeSelector: {pool: q}, paused: true");
  paused.meta.generation = 2;
  paused.meta.resourceVersion = "2";
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(paused)});
  settle();
  ASSERT_FALSE(status("job").reservation);
  EXPECT_GT(status("job").avoid.at(0).until, now + 4min);
}

TEST_F(Kueue, NamesAFlavorsTaintThatThePodDoesNotTolerate) {
  reconciler.apply(Changed<ResourceFlavor>{{"p", {"p", {{"pool", "p"}}, {{"spot", "true", "NoSchedule"}}}}});
  submit("job", kJob + ", pools: [p]");
  settle();
  EXPECT_THAT(condition("job", "Admitted"), HasSubstr("nodeTaints of Kueue's flavor p"));
}

TEST_F(Kueue, AloneDecidesPreemption) {
  reconciler.apply(Changed<PriorityClass>{{"high", 100}});
  run("job");
  ns = "unqueued";
  submit("urgent",
         "gpu: {chips: 2}, pools: [p], template: {spec: {priorityClassName: high, containers: [{name: t}]}}");
  settle();
  EXPECT_FALSE(status("job").live()->end);
}

TEST_F(Kueue, HasAnEditedJobStopFirstIfItsQuotaCoversOnlyOneAttempt) {
  run("job", kJob + ", pools: [p]");
  api::TrainingJob edited = reconciler.cluster().jobs().find("job")->job();
  edited.spec = test::job(kJob + ", pools: [p], framework: JAX").spec;
  edited.meta.resourceVersion = "2";
  ++edited.meta.generation;
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(edited)});
  settle();
  EXPECT_EQ(status("job").live()->end, api::AttemptEnd::Edited);
}

TEST_F(Kueue, ThatDeactivatesAWorkloadIsNotAskedAgain) {
  submit("job", kJob);
  settle();
  show("job", {.active = false, .quotaReserved = true});
  EXPECT_GE(count<ReleaseQuota>(), 1);
  EXPECT_THAT(condition("job", "Placed"), StartsWith("WorkloadDeactivated"));
  EXPECT_EQ(count<DeleteWorkload>(), 0);
}

TEST_F(Kueue, RefusesByNameAQueueOrAQuotaThatCannotServe) {
  submit("big", "gpu: {chips: 2}");
  submit("typo",
         "gpu: {chips: 1}, template: {metadata: {labels: {kueue.x-k8s.io/queue-name: resarch}}, spec: "
         "{containers: [{name: t}]}}");
  settle();
  EXPECT_THAT(condition("big", "Admitted"),
              HasSubstr("more nvidia.com/gpu than ClusterQueue cq may ever have"));
  EXPECT_THAT(condition("typo", "Admitted"), HasSubstr("has no LocalQueue resarch"));
  reconciler.apply(KueueDetected{false});
  settle();
  EXPECT_NE(status("big").live(), nullptr);
}

TEST_F(Kueue, LendsWhatACohortLeavesUnused) {
  const auto queue = [](const char* name, int nominal, const char* limit) {
    return parseClusterQueue(test::yaml(
        fmt::format("{{metadata: {{name: {}}}, spec: {{cohortName: all, resourceGroups: [{{flavors: [{{name: "
                    "p, resources: [{{name: nvidia.com/gpu, nominalQuota: {}, {}}}]}}]}}]}}}}",
                    name, nominal, limit)));
  };
  reconciler.apply(Changed<ClusterQueue>{queue("cq", 0, "")});
  reconciler.apply(Changed<ClusterQueue>{queue("lender", 8, "lendingLimit: '1'")});
  for (const char* job : {"a", "b"}) submit(job, kJob);
  settle();
  EXPECT_FALSE(refOf("a").pending);
  EXPECT_TRUE(refOf("b").pending);
}

TEST(Workloads, ThatWereReadmittedStillShowTheirEviction) {
  const WorkloadView view =
      parseWorkload(
          test::yaml(
              "status: {conditions: [{type: Admitted, status: 'True'}, {type: Evicted, status: 'False', "
              "reason: QuotaReserved}], schedulingStats: {evictions: [{count: 1, reason: Preempted}]}}"))
          .view;
  EXPECT_TRUE(view.admitted);
  EXPECT_EQ(view.eviction, "Preempted");
}

TEST(Workloads, RecordedFromARealKueueAreReadRightly) {
  std::ifstream file(TRIMTAB_REFERENCE_DATA "/observed/kueue-workloads.json");
  if (!file) GTEST_SKIP() << "there is no recording in " TRIMTAB_REFERENCE_DATA;
  const Json recorded = Json::parse(file);
  // Each row says whether it is admitted, why it was evicted, and whether it is out of sync.
  const std::map<std::string, std::tuple<bool, std::string, bool>> expected{
      {"admitted-before-job", {true, "", false}},
      {"waiting-for-quota", {false, "", false}},
      {"running", {true, "", false}},
      {"preempted", {false, "Preempted", false}},
      {"readmitted", {true, "Preempted", false}},
      {"evicted-before-job", {true, "Preempted", false}},
      {"preemptor-blocked", {false, "", false}},
      {"out-of-sync", {true, "", true}}};
  for (const auto& [name, facts] : expected) {
    const WorkloadView view = parseWorkload(recorded.at(name)).view;
    EXPECT_TRUE(view.considered) << name;
    EXPECT_EQ(std::tuple(view.admitted, view.eviction, view.outOfSync), facts) << name;
  }
  EXPECT_EQ(parseWorkload(recorded.at("running")).view.flavors, (Labels{{"nvidia.com/gpu", "spot"}}));
}

}  // namespace
}  // namespace trimtab::core
