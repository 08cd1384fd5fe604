#include <nlohmann/json.hpp>

#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class After : public ReconcilerTest {
 protected:
  std::string placed(const std::string& job) {
    settle();
    settle();
    const api::Condition* found = api::findCondition(status(job).conditions, "Placed");
    return found == nullptr ? "" : found->reason + ": " + found->message;
  }
  void runToEnd(const std::string& job, int exitCode) {
    showPod(job);
    settle();
    showPod(job, 0, exitCode);
    now += 1min;
    settle();
  }
  bool holdsNothing(const std::string& job) const {
    return !status(job).reservation && status(job).attempts.empty() &&
           status(job).cost.meter.settled == Money{};
  }
};

TEST_F(After, HoldsNothingUntilTheOtherJobHasSucceeded) {
  submit("train", "gpu: {chips: 1}, after: [prepare]");
  EXPECT_THAT(placed("train"), StartsWith("DependencyMissing: prepare"));
  submit("prepare", "gpu: {chips: 1}");
  EXPECT_THAT(placed("train"), StartsWith("WaitingForJobs: prepare"));
  EXPECT_TRUE(holdsNothing("train"));
  runToEnd("prepare", 0);
  settle();
  EXPECT_NE(status("train").live(), nullptr);

  submit("prepare", "gpu: {chips: 1}", true);
  settle();
  EXPECT_THAT(status("train").succeededBefore, testing::ElementsAre("prepare"));
}

TEST_F(After, WaitsAtNoCostForAJobThatHasFailed) {
  submit("prepare", "gpu: {chips: 1}, retries: 0");
  submit("train", "gpu: {chips: 1}, after: [prepare]");
  settle();
  runToEnd("prepare", 1);
  now += 24h;
  EXPECT_THAT(placed("train"), StartsWith("DependencyFailed: prepare"));
  EXPECT_TRUE(holdsNothing("train"));
}

TEST_F(After, NamesACycleAndLetsOtherJobsRun) {
  submit("a", "gpu: {chips: 1}, after: [b]");
  submit("b", "gpu: {chips: 1}, after: [c]");
  settle();
  submit("c", "gpu: {chips: 1}, after: [a]");
  submit("free");
  EXPECT_THAT(placed("a"), HasSubstr("a → b → c → a"));
  EXPECT_NE(status("free").live(), nullptr);
}

TEST(AfterItself, IsRefused) {
  Json object = test::yaml(test::jobManifest("gpu: {chips: 1}, after: [self]"));
  object["metadata"]["name"] = "self";
  EXPECT_EQ(api::parseTrainingJob(object).errors.at(0).path, "spec.after");
}

}  // namespace
}  // namespace trimtab::core
