#include <cstring>

#include "tests/reconciler/cloud_fixture.h"

namespace trimtab::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

const std::string kFlex = "machineType: a3-highgpu-8g, capacity: FlexStart";
const std::string kQueued = kFlex + ", queuedProvisioning: true";

// The job takes this many hours on two nodes.
std::string lasting(int hours) {
  return "gpu: {chips: 16}, work: {steps: " + std::to_string(3600 * hours) +
         ", expectedRuntime: " + std::to_string(hours) + "h}";
}
std::string resumable(int hours) { return lasting(hours) + ", checkpoint: {path: /c}"; }

class FlexStart : public CloudTest {
 protected:
  void addOnDemand(const std::string& scaling = "Autoscaler") {
    addPool("on-demand", "machineType: a3-highgpu-8g, scaling: " + scaling);
    for (int node = 0; node < 2; ++node) addNode("on-demand");
  }
};

TEST_F(FlexStart, AJobRunsElsewhereAndMovesWhenItsRequestIsGranted) {
  addOnDemand();
  addPool("flex", kQueued);
  submit("job", resumable(100));
  run(3h);
  EXPECT_EQ(runsOn("job"), "on-demand");
  EXPECT_EQ(requests.at("job").first.nodes, 2);
  EXPECT_EQ(condition(poolStatus("flex").conditions, "Ready"), "Ready: the pool can take jobs");
  const Money spent = status("job").cost.meter.at(now);
  EXPECT_NEAR(spent.usd(), 3 * 2 * 88.49, 1);

  grant("job", 1);
  run(1min);
  EXPECT_EQ(runsOn("job"), "on-demand");
  grant("job", 1);
  run(1min);
  EXPECT_EQ(runsOn("job"), "flex");
  EXPECT_EQ(status("job").attempts.front().end, api::AttemptEnd::Moved);
  EXPECT_NEAR(status("job").live()->placement.hourly.usd(), 2 * 38.32, 0.01);
  EXPECT_EQ(lastLaunch.nodeSelector, (Labels{{api::kResizeRequestLabel, "gke-1"}}));
  EXPECT_EQ(requestsMade, 1);
  EXPECT_NEAR(*poolStatus("flex").history.bootSeconds, inSeconds(3h + 1min), 30);
  remove("job");
  run();
  EXPECT_THAT(requests, IsEmpty());
}

TEST_F(FlexStart, AJobWithNowhereElseWaitsForDaysAtNoCost) {
  addPool("flex", kQueued);
  submit("job", resumable(10) + ", goal: {deadline: 100h}");
  run(30h);
  EXPECT_EQ(requestsMade, 1);
  EXPECT_EQ(status("job").phase, api::Phase::Pending);
  EXPECT_EQ(status("job").cost.meter.at(now), Money{});
  EXPECT_THAT(condition(status("job").conditions, "Placed"), HasSubstr("Google's queue"));
  EXPECT_THAT(condition(status("job").conditions, "DeadlineAtRisk"), StartsWith("StartUnknown"));
  grant("job", 2);
  run();
  EXPECT_EQ(runsOn("job"), "flex");
}

TEST_F(FlexStart, ADeadlineNeverCountsOnTheQueue) {
  addOnDemand();
  addPool("flex", kQueued);
  for (const std::string& spec : {resumable(4), lasting(4)}) {
    const std::string name = std::to_string(spec.size());
    submit(name, spec + ", goal: {deadline: 12h}");
    const Time deadline = now + 12h;
    run(1h);
    EXPECT_EQ(std::pair(runsOn(name), requestOf(name)),
              std::pair(std::string("nothing"), std::string("flex")));
    while (runsOn(name) == "nothing" && now < deadline) run();
    EXPECT_EQ(runsOn(name), "on-demand");
    EXPECT_LT(now + 4h + 1h, deadline);
    remove(name);
    for (auto& [key, pod] : std::exchange(pods, {}))
      reconciler.apply(Changed<WatchedPod>{summarize(pod), true});
  }
}

TEST_F(FlexStart, AJobThatCannotMoveWaitsAWhileAndCancelsOnceItStartsElsewhere) {
  addOnDemand();
  addPool("flex", kQueued);
  submit("job", lasting(2));
  run(90min);
  EXPECT_THAT(condition(status("job").conditions, "Placed"), StartsWith("WaitingForCheaperCapacity"));
  run(1h);
  EXPECT_EQ(runsOn("job"), "on-demand");
  EXPECT_THAT(requests, IsEmpty());
}

TEST_F(FlexStart, AJobWithNoCheckpointMustFinishWithinTheRunLimit) {
  addPool("flex", kQueued + ", maxRunDuration: 10h");
  submit("short", lasting(5));
  submit("long", lasting(10));
  submit("unknown", "gpu: {chips: 8}");
  run();
  EXPECT_EQ(requestOf("short"), "flex");
  EXPECT_THAT(condition(status("long").conditions, "Admitted"),
              AllOf(HasSubstr("only 10h"), HasSubstr("spec.checkpoint")));
  EXPECT_THAT(condition(status("unknown").conditions, "Admitted"), HasSubstr("expectedRuntime"));
  EXPECT_EQ(requestsMade, 1);
}

TEST_F(FlexStart, AJobWithNoCheckpointPassesOverNodesThatEndTooSoon) {
  addPool("flex", kFlex + ", maxRunDuration: 10h");
  addNode("flex");
  run(7h);
  submit("job", "gpu: {chips: 8}, work: {expectedRuntime: 4h}");
  run(1min);
  EXPECT_EQ(runsOn("job"), "nothing");
  EXPECT_THAT(placeholders(), ElementsAre("pending in "));
  const std::string fresh = addNode("flex");
  run();
  EXPECT_THAT(status("job").live()->nodeNames, ElementsAre(fresh));
}

TEST_F(FlexStart, ARequestIsCancelledWhenTheMoveNoLongerPays) {
  addOnDemand();
  addPool("flex", kQueued);
  submit("job", resumable(2));
  run(30min);
  EXPECT_THAT(requests, SizeIs(1));
  run(85min);
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_EQ(requestsMade, 1);
}

TEST_F(FlexStart, NothingIsRequestedForAPodThatWouldBeRefused) {
  addPool("flex", kQueued);
  podRefusal = "violates PodSecurity";
  submit("job", resumable(10));
  run(20min);
  EXPECT_EQ(requestsMade, 0);
  EXPECT_THAT(condition(status("job").conditions, "Admitted"), HasSubstr("violates PodSecurity"));
}

TEST_F(FlexStart, AJobRenewsItsNodesBeforeTheRunLimitWhateverItsRightsizing) {
  addOnDemand();
  addPool("flex", kQueued + ", maxRunDuration: 8h");
  submit("job", resumable(100) + ", rightsizing: Disabled");
  run();
  grant("job", 2);
  run(7h + 30min);
  EXPECT_EQ(requestsMade, 2);
  EXPECT_THAT(status("job").attempts, SizeIs(1));
  grant("job", 2);
  run(1min);
  EXPECT_EQ(runsOn("job"), "flex");
  EXPECT_THAT(status("job").attempts, SizeIs(2));
  EXPECT_THAT(status("job").attempts.front().message, HasSubstr("the end of its run"));
}

TEST_F(FlexStart, AJobLeavesForOnDemandIfNoNewNodesComeInTime) {
  addOnDemand();
  addPool("flex", kQueued + ", maxRunDuration: 8h");
  submit("job", resumable(100));
  run(20min);
  grant("job", 2);
  run(7h + 40min);
  EXPECT_EQ(runsOn("job"), "flex");
  run(15min);
  EXPECT_EQ(runsOn("job"), "on-demand");
  EXPECT_EQ(status("job").preemptions, 0);
  EXPECT_EQ(std::pair(requestOf("job"), requestsMade), std::pair(std::string("flex"), 2));
}

TEST_F(FlexStart, AJobThatWillFinishFirstStaysOnItsNodes) {
  addOnDemand();
  addPool("flex", kQueued + ", maxRunDuration: 4h");
  submit("job",
         "gpu: {chips: 16}, work: {steps: 13000, expectedRuntime: 13000s}, checkpoint: {path: /c}, "
         "rightsizing: Disabled");
  run();
  grant("job", 2);
  run(12900s);
  EXPECT_EQ(runsOn("job"), "flex");
  EXPECT_EQ(requestsMade, 1);
}

TEST_F(FlexStart, APoolLearnsThatItsNodesLiveTooBrieflyAndStopsBuyingThem) {
  addPool("flex", kFlex);
  submit("job", "gpu: {chips: 8}, checkpoint: {path: /c}");
  run();
  addNode("flex", "a", {}, 15min);
  run(1min);
  EXPECT_THAT(status("job").attempts, IsEmpty());
  EXPECT_THAT(placeholders(), IsEmpty());
  EXPECT_THAT(condition(status("job").conditions, "Admitted"), HasSubstr("maxRunDuration"));
}

TEST_F(FlexStart, AFailedRequestIsAConditionAndCostsNoOtherJobItsPlace) {
  addPool("flex", kQueued);
  submit("greedy", resumable(10));
  submit("modest", "gpu: {chips: 8}, checkpoint: {path: /d}");
  run();
  const std::string kept = requests.at("modest").first.name;
  showRequest("greedy", [](RequestView& view) { view.failure = "QuotaExceeded: NVIDIA_H100_GPUS"; });
  run();
  EXPECT_THAT(condition(poolStatus("flex").conditions, "Ready"),
              AllOf(HasSubstr("NVIDIA_H100_GPUS"), HasSubstr("raise the project's quota")));
  EXPECT_FALSE(requests.contains("greedy"));
  run(10min);
  EXPECT_EQ(requests.at("modest").first.name, kept);
  EXPECT_TRUE(requests.contains("greedy"));
}

TEST_F(FlexStart, TheNodesOfARequestGoToNoOtherJob) {
  addPool("flex", kQueued);
  submit("earlier", "gpu: {chips: 8}, checkpoint: {path: /d}");
  run();
  submit("gang", resumable(10));
  run();
  grant("gang", 1);
  run();
  EXPECT_EQ(runsOn("earlier"), "nothing");
  grant("gang", 1);
  run();
  EXPECT_EQ(runsOn("gang"), "flex");
}

TEST_F(FlexStart, PlainFlexStartOutwaitsOneTryButGivesUpHalfAGang) {
  addPool("flex", kFlex);
  submit("job", resumable(10));
  run(2h);
  EXPECT_THAT(placeholders(), SizeIs(2));
  EXPECT_FALSE(poolStatus("flex").backoff);
  const std::string first = addNode("flex");
  run(19min);
  EXPECT_THAT(placeholders(), ElementsAre(first, "pending in a"));
  EXPECT_THAT(condition(status("job").conditions, "Placed"), HasSubstr("the pool pays for those"));
  run(2min);
  EXPECT_THAT(placeholders(), IsEmpty());
  run(30min);
  EXPECT_THAT(placeholders(), IsEmpty());
}

TEST_F(FlexStart, NodesThatAnUnmeasuredJobCannotMoveToAreNotBoughtAgain) {
  measures = false;
  addOnDemand();
  addPool("flex", kQueued);
  submit("job", resumable(100));
  run(5min);
  grant("job", 2);
  run(10h);
  EXPECT_EQ(runsOn("job"), "on-demand");
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_EQ(requestsMade, 1);
}

TEST_F(FlexStart, ADeadlineDoesNotLeaveTheFreeNodesOfAFixedPoolToOthers) {
  addOnDemand("Fixed");
  addPool("flex", kQueued);
  for (const char* checkpoint : {"", ", checkpoint: {path: /c}"})
    submit(std::to_string(std::strlen(checkpoint)),
           std::string("gpu: {chips: 8}, work: {expectedRuntime: 4h}, goal: {deadline: 12h}") + checkpoint);
  run();
  for (const auto& [uid, entry] : reconciler.cluster().jobs().all()) EXPECT_EQ(runsOn(uid), "on-demand");
}

TEST_F(FlexStart, AJobWaitsOnThroughAStockoutButNotThroughAQuotaError) {
  addOnDemand();
  addPool("flex", kFlex);
  submit("job", lasting(10));
  const auto failScaleUp = [&](const std::string& why) {
    run(15min);
    ASSERT_THAT(placeholders(), SizeIs(2));
    for (const auto& [name, pod] : pods)
      reconciler.apply(Changed<AutoscalerEvent>{{name, pod.uid, "FailedScaleUp", why, now}});
    run();
  };
  for (int tries = 0; tries < 3; ++tries) failScaleUp("GCE out of resources");
  EXPECT_THAT(status("job").attempts, IsEmpty());
  failScaleUp("GCE quota exceeded");
  EXPECT_EQ(runsOn("job"), "on-demand");
}

TEST_F(FlexStart, ANamespaceThatRefusesRequestsDisturbsNoOtherJob) {
  addPool("flex", kQueued);
  refusedJob = "barred";
  for (const char* job : {"barred", "other"}) submit(job, lasting(2));
  run(1h);
  EXPECT_THAT(condition(status("barred").conditions, "Placed"), HasSubstr("forbidden"));
  EXPECT_FALSE(poolStatus("flex").backoff);
  EXPECT_EQ(requestOf("other"), "flex");
  EXPECT_EQ(requestsMade, 5);
}

TEST_F(FlexStart, ARestartOnTheSameNodesNamesNoRequestThatDoesNotExist) {
  addPool("flex", kQueued);
  submit("job", resumable(10));
  run();
  grant("job", 2);
  run(1min);
  EXPECT_NE(status("job").live()->provisioningRequest, "");
  edit("job", resumable(10) + ", template: {spec: {containers: [{name: trainer, image: mended}]}}");
  run(1min);
  EXPECT_EQ(std::tuple(status("job").live()->number, status("job").live()->provisioningRequest, requestsMade),
            std::tuple(2, "", 1));
}

TEST_F(FlexStart, TheNodesOfSomeoneElsesRequestAreTheirsWhileBooked) {
  addPool("flex", kQueued);
  submit("job", "gpu: {chips: 8}, checkpoint: {path: /c}");
  ProvisioningRequest theirs{.key = "theirs", .view = {.uid = "their-uid", .resizeRequest = "gke-theirs"}};
  reconciler.apply(Changed<ProvisioningRequest>{theirs});
  addNode("flex", "a", {{api::kResizeRequestLabel, "gke-theirs"}});
  run();
  EXPECT_EQ(runsOn("job"), "nothing");
  theirs.view.lapsed = true;
  reconciler.apply(Changed<ProvisioningRequest>{theirs});
  run();
  EXPECT_EQ(runsOn("job"), "flex");
  EXPECT_THAT(requests, IsEmpty());
}

TEST_F(FlexStart, AJobOfTwoSlicesOutlastsAStockoutAndTakesWhatComes) {
  for (const char* pool : {"a", "b", "c"})
    addPool(pool, "machineType: ct6e-standard-4t, topology: 2x4, capacity: FlexStart, nodeHourlyUSD: 5");
  submit("job", "tpu: {chips: 16, slices: 2}, checkpoint: {path: /c}");
  run();
  ASSERT_THAT(status("job").capacityRequest->placement.pools(), ElementsAre("a", "b"));
  for (const auto& [name, pod] : pods) {
    if (pod.placeholderFor == "b-uid")
      reconciler.apply(
          Changed<AutoscalerEvent>{{name, pod.uid, "FailedScaleUp", "GCE out of resources", now}});
  }
  run(10min);
  for (const std::string& pool : status("job").capacityRequest->placement.pools()) {
    for (int host = 0; host < 2; ++host) addNode(pool);
  }
  run();
  EXPECT_NE(runsOn("job"), "nothing");
}

TEST_F(FlexStart, AMissingCrdIsAConditionAndOtherPoolsCarryOn) {
  addOnDemand();
  addPool("flex", kQueued);
  reconciler.apply(CapacityApiDetected{CapacityApiDetected::Api::ProvisioningRequest, false});
  submit("job", lasting(2));
  run();
  EXPECT_THAT(condition(poolStatus("flex").conditions, "Ready"),
              AllOf(StartsWith("MissingCRD"), HasSubstr("ProvisioningRequests")));
  EXPECT_EQ(runsOn("job"), "on-demand");
  EXPECT_EQ(requestsMade, 0);
}

}  // namespace
}  // namespace trimtab::core
