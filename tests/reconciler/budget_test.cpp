// TrainingBudgets. A node costs a dollar per minute.
#include "tests/reconciler/books_fixture.h"

namespace trimtab::core {
namespace {

using api::Phase;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kWork = "gpu: {chips: 4}, work: {steps: 360000, expectedRuntime: 100h}";
const std::string kSaves = kWork + ", checkpoint: {path: /c}";

class Budget : public BooksTest {
 protected:
  Budget() {
    addPool("p", "machineType: a2-highgpu-4g, nodeHourlyUSD: 60, scaling: Fixed");
    pass(10s);
    for (int node = 0; node < 3; ++node) addNode("p");
  }
  double spent(const std::string& name = "b") { return budgets.at(name).status.spent.usd(); }
  std::string reached() { return condition(budgets.at("b").status.conditions, "Reached"); }
  std::string placed(const std::string& job) { return condition(status(job).conditions, "Placed"); }
};

TEST_F(Budget, StopsItsJobsBeforeItIsPassedAndResumesThemWhenItIsRaised) {
  setBudget("b", "limitUSD: 100, jobSelector: {matchLabels: {sweep: lr}}", "team");
  for (const char* name : {"a", "b", "outside"}) submit(name, kSaves);
  for (const char* name : {"a", "b"}) label(name, {{"sweep", "lr"}});
  pass(45min);
  EXPECT_THAT(reached(), StartsWith("OnCourseToPass"));
  pass(1h);
  EXPECT_EQ(runsOn("outside"), "p");
  for (const char* name : {"a", "b"}) {
    EXPECT_EQ(status(name).phase, Phase::Suspended);
    EXPECT_EQ(status(name).attempts.size(), 1);
    EXPECT_THAT(placed(name),
                AllOf(StartsWith("BudgetReached"), HasSubstr("team/b"), HasSubstr("2027-02-01")));
  }
  EXPECT_THAT(spent(), AllOf(testing::Gt(97), testing::Le(100)));
  EXPECT_NEAR(spent(), (status("a").cost.meter.settled + status("b").cost.meter.settled).usd(), 0.01);

  restart(1min);
  pass(1min);
  EXPECT_EQ(status("a").phase, Phase::Suspended);
  setBudget("b", "limitUSD: 200, jobSelector: {matchLabels: {sweep: lr}}", "team");
  pass(1min);
  EXPECT_EQ(runsOn("a") + runsOn("b"), "pp");
}

TEST_F(Budget, RemembersADeletedJobAcrossARestartUntilItsPeriodTurns) {
  setBudget("b", "limitUSD: 30, period: Day");
  submit("first", kSaves);
  pass(40min);
  remove("first");
  pass(1min);
  restart(1min);
  submit("again", kSaves);
  pass(1min);
  EXPECT_EQ(status("again").phase, Phase::Suspended);
  EXPECT_GT(spent(), 28);
  restart(11h + 10min);
  pass(15min);
  EXPECT_EQ(runsOn("again"), "p");
  EXPECT_EQ(budgets.at("b").status.periodStart, parseTime("2027-01-05T00:00:00Z").value());
  EXPECT_LT(spent(), 10);
}

TEST_F(Budget, CountsWhatWasSpentWhileNoOperatorRanAndBeforeItWasMade) {
  submit("job", kSaves);
  pass(30min);
  setBudget("b", "limitUSD: 100, period: Week");
  pass(1min);
  EXPECT_NEAR(spent(), 30, 1.1);
  EXPECT_EQ(budgets.at("b").status.periodStart, parseTime("2027-01-04T00:00:00Z").value());
  restart(2h);
  pass(2min);
  EXPECT_EQ(status("job").phase, Phase::Suspended);
  EXPECT_NEAR(spent(), status("job").cost.meter.settled.usd(), 0.01);
}

TEST_F(Budget, IsNotReachedByAJobThatEndedEarlyInAnOutageOrThatOnlyThreatenedTo) {
  setBudget("b", "limitUSD: 100");
  submit("job", kSaves);
  pass(10min);
  restart(5h, [&] {
    PodView& pod = pods.at("job-1-0").view;
    pod.ended = pod.exited = true;
    pod.exitCode = 0;
    pod.exitTime = now + 5min;
  });
  pass(1min);
  EXPECT_NEAR(spent(), 15, 0.5);
  EXPECT_FALSE(api::conditionHolds(budgets.at("b").status.conditions, "Reached"));

  setBudget("b", "limitUSD: 100000");
  submit("fragile", kWork);
  pass(1min);
  setBudget("b", "limitUSD: 100");
  pass(1min);
  EXPECT_THAT(reached(), StartsWith("LimitReached"));
  remove("fragile");
  pass(1min);
  EXPECT_FALSE(api::conditionHolds(budgets.at("b").status.conditions, "Reached"));
}

TEST_F(Budget, RemembersWhatTheLedgerCouldNotBeTold) {
  setBudget("b", "limitUSD: 100");
  pass(1min);
  filesBeforeFailure = 0;
  submit("job", kSaves);
  pass(30min);
  remove("job");
  pass(1min);
  restart(1min);
  pass(2min);
  EXPECT_NEAR(spent(), 30, 0.5);
}

TEST_F(Budget, LetsInOnlyAsManyJobsAsItCanStart) {
  addPool("elastic", "machineType: a2-highgpu-4g, nodeHourlyUSD: 60");
  setBudget("b", "limitUSD: 20");
  for (int job = 0; job < 10; ++job) submit(std::to_string(job), kSaves + ", pools: [elastic]");
  pass(1min);
  EXPECT_EQ(placeholders().size(), 2);
}

TEST_F(Budget, OfZeroStopsEvenAJobWithNoCheckpointWhichNoOtherLimitDoes) {
  submit("fragile", kWork);
  pass(30min);
  setBudget("b", "limitUSD: 10");
  pass(5min);
  EXPECT_EQ(runsOn("fragile"), "p");
  setBudget("b", "limitUSD: 0");
  pass(20s);
  EXPECT_EQ(status("fragile").phase, Phase::Suspended);
  EXPECT_THAT(reached(), StartsWith("EmergencyStop"));
  reconciler.apply(Changed<api::TrainingBudget>{budgets.extract("b").mapped(), true});
  pass(1min);
  EXPECT_EQ(runsOn("fragile"), "p");
}

TEST_F(Budget, StartsAJobWithNoCheckpointOnlyIfAllOfItFits) {
  setBudget("b", "limitUSD: 250");
  for (const char* name : {"first", "second"}) {
    submit(name, "gpu: {chips: 4}, work: {expectedRuntime: 2h}");
    pass(1min);
  }
  EXPECT_EQ(runsOn("first"), "p");
  EXPECT_THAT(placed("second"), HasSubstr("to finish, as it has no checkpoint"));
}

TEST_F(Budget, ThatHoldsLetsRunningJobsGoOnAndOneThatWarnsStopsNothing) {
  setBudget("b", "limitUSD: 10, action: Hold");
  submit("early", kSaves);
  pass(20min);
  submit("late", kSaves);
  pass(1min);
  EXPECT_EQ(runsOn("early") + " " + runsOn("late"), "p nothing");
  setBudget("b", "limitUSD: 10, action: Warn");
  pass(1min);
  EXPECT_EQ(runsOn("late"), "p");
  EXPECT_THAT(reached(), StartsWith("LimitReached"));
}

TEST_F(Budget, KeepsItsJobsToARateAndStopsOnlyAsManyAsALowerOneDemands) {
  setBudget("b", "maxHourlyUSD: 130");
  for (const char* name : {"a", "b", "c"}) submit(name, kSaves);
  const auto running = [&] {
    return std::ranges::count_if(reconciler.cluster().jobs().all(),
                                 [&](const auto& each) { return runsOn(each.first) == "p"; });
  };
  pass(1min);
  EXPECT_EQ(running(), 2);
  EXPECT_THAT(placed("c"), HasSubstr("that TrainingBudget own/b allows"));
  pass(1min);
  EXPECT_THAT(reached(), AllOf(StartsWith("JobsWaiting"), HasSubstr("Jobs that wait for it: 1")));
  remove("a");
  pods.clear();
  reconciler.apply(Listed<WatchedPod>{});
  pass(5min);
  EXPECT_EQ(runsOn("c"), "p");
  reconciler.apply(Changed<PriorityClass>{{"urgent", 10}});
  submit("d", kSaves + ", template: {spec: {priorityClassName: urgent, containers: [{name: t, image: i}]}}");
  setBudget("b", "maxHourlyUSD: 180");
  pass(5min);
  ASSERT_EQ(running(), 3);
  setBudget("b", "maxHourlyUSD: 70");
  pass(5min);
  EXPECT_EQ(running(), 1);
  EXPECT_EQ(runsOn("d"), "p");
}

TEST_F(Budget, PromisesNoNewPeriodToAJobThatNeedsMoreThanItsLimit) {
  setBudget("b", "limitUSD: 300");
  submit("whole", kWork);
  pass(2min);
  EXPECT_THAT(placed("whole"),
              AllOf(HasSubstr("goes on when limitUSD is raised"), Not(HasSubstr("2027-02-01"))));
  setBudget("stop", "limitUSD: 0");
  pass(2min);
  EXPECT_THAT(placed("whole"), HasSubstr("own/stop"));
}

TEST_F(Budget, OfATeamNeitherLoosensAnAdminsNorReachesAnotherNamespace) {
  reconciler.apply(Changed<Namespace>{{"team", {{"team", "nlp"}}}});
  setBudget("b", "limitUSD: 0, namespaceSelector: {}", "rival");
  setBudget("others", "limitUSD: 0, namespaceSelector: {matchLabels: {team: vision}}");
  setBudget("admins", "limitUSD: 20, namespaceSelector: {matchLabels: {team: nlp}}");
  setBudget("generous", "limitUSD: 9999", "team");
  submit("job", kSaves);
  pass(5min);
  EXPECT_EQ(runsOn("job"), "p");
  EXPECT_THAT(condition(budgets.at("b").status.conditions, "SpecIgnored"),
              StartsWith("NotInOperatorNamespace"));
  pass(20min);
  EXPECT_THAT(placed("job"), HasSubstr("own/admins"));
}

}  // namespace
}  // namespace trimtab::core
