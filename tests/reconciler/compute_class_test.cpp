#include <nlohmann/json.hpp>

#include "tests/reconciler/cloud_fixture.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

const std::string kLong = "work: {steps: 360000, expectedRuntime: 100h}, checkpoint: {path: /c}, ";

class ComputeClassPool : public CloudTest {
 protected:
  void showClass(const std::string& spec) {
    reconciler.apply(
        Changed<ComputeClass>{parseComputeClass(test::yaml("{metadata: {name: c}, spec: {" + spec + "}}"))});
  }
  void addClass(const std::string& rule = "") {
    showClass("priorities: [{machineType: a2-highgpu-4g, " + rule + "}]");
    addPool("class", "computeClass: c, machineType: a2-highgpu-4g");
  }
  std::string ready(const std::string& pool = "class") const {
    return condition(poolStatus(pool).conditions, "Ready");
  }
};

TEST_F(ComputeClassPool, TheRuleSuppliesTheMachineAndItsPrice) {
  showClass(
      "priorities: [{gpu: {type: nvidia-h100-80gb, count: 8}, machineType: a3-highgpu-8g, flexStart: "
      "{enabled: true}}]");
  addPool("class", "computeClass: c");
  run();
  EXPECT_THAT(ready(), StartsWith("Ready"));
  EXPECT_NEAR(poolStatus("class").nodeHourly->usd(), 38.32, 0.01);
  showClass("priorities: [{gpu: {type: nvidia-l4, count: 1}, spot: true}]");
  run();
  EXPECT_EQ(poolStatus("class").nodeTemplate->machineType, "g2-standard-4");
  EXPECT_THAT(condition(poolStatus("class").conditions, "CapacityDiffers"), HasSubstr("Spot"));
}

TEST_F(ComputeClassPool, AClassThatCannotBeUsedSaysWhatToChange) {
  addPool("class", "computeClass: c");
  submit("job", "gpu: {chips: 1}");
  run();
  EXPECT_THAT(ready(), StartsWith("SourceNotFound"));
  const std::string rule = "priorities: [{machineType: g2-standard-8}], ";
  for (const auto& [spec, cure] :
       Labels{{"priorities: [{machineType: g2-standard-8, spot: true}, {machineType: g2-standard-8}]",
               "2 rules"},
              {"priorities: []", "0 rules"},
              {"priorities: [{machineFamily: g2}]", "give the rule a machineType"},
              {"priorities: [{machineType: g2-standard-8, flexStart: {enabled: true, nodeRecycling: "
               "{leadTimeSeconds: 9}}}]",
               "nodeRecycling"},
              {"priorities: [{gpu: {type: nvidia-l4, count: 1, gpuSharing: {sharingStrategy: MPS}}}]",
               "gpuSharing"},
              {rule + "whenUnsatisfiable: ScaleUpAnyway", "DoNotScaleUp"},
              {rule + "activeMigration: {optimizeRulePriority: true}", "optimizeRulePriority"}}) {
    showClass(spec);
    run();
    EXPECT_THAT(ready(), AllOf(StartsWith("SourceUnusable"), HasSubstr(cure)));
    EXPECT_THAT(placeholders(), IsEmpty());
  }
  showClass(rule);
  run();
  EXPECT_THAT(placeholders(), SizeIs(1));
  reconciler.apply(CapacityApiDetected{CapacityApiDetected::Api::ComputeClass, false});
  run();
  EXPECT_THAT(ready(), StartsWith("MissingCRD"));
  EXPECT_THAT(placeholders(), IsEmpty());
}

TEST_F(ComputeClassPool, ARefusedSelectorIsAConditionUntilItIsAccepted) {
  placeholderRefusal = "[denied by autogke-node-affinity-selector-limitation]";
  addPool("nodes", "machineType: g2-standard-8");
  addPool("resized", "machineType: g2-standard-8, scaling: Fixed");
  addClass();
  run();
  EXPECT_THAT(ready("nodes"), AllOf(StartsWith("PodRefused"), HasSubstr("set spec.computeClass")));
  EXPECT_THAT(ready(), StartsWith("Ready"));
  EXPECT_EQ(ready("resized"), ready("nodes"));
  placeholderRefusal.clear();
  run(2min);
  EXPECT_THAT(ready("nodes"), StartsWith("Ready"));
}

TEST_F(ComputeClassPool, AGangIsUngatedOnlyOnceItsPlaceholdersHaveLeft) {
  addClass();
  submit("job", kLong + "gpu: {chips: 8}");
  run();
  const std::string first = addNode("class", "b");
  run();
  EXPECT_THAT(placeholders(), ElementsAre(first, "pending in b"));
  placeholdersLinger = true;
  addNode("class", "b");
  run(20s);
  EXPECT_TRUE(pods.at("job-1-0").view.gated);
  placeholdersLinger = false;
  run();
  EXPECT_EQ(runsOn("job"), "class");
  EXPECT_EQ(lastLaunch.nodeSelector, (Labels{{api::kZoneLabel, "b"}}));
  EXPECT_EQ(nodeEdits, 0);
}

TEST_F(ComputeClassPool, ACpuPodIsNotShownToTheSchedulerWhileAPlaceholderCouldRepelIt) {
  showClass("priorities: [{machineType: n2-standard-8}]");
  addPool("class", "computeClass: c");
  addPool("pinned", "machineType: n2-standard-8");
  for (const std::string pool : {"class", "pinned"}) {
    submit(pool, "cpu: {}, pools: [" + pool + "]");
    run();
    placeholdersLinger = true;
    addNode(pool);
    run(20s);
    EXPECT_TRUE(pods.at(pool + "-1-0").view.gated) << pool;
    placeholdersLinger = false;
    run();
    EXPECT_EQ(runsOn(pool), pool);
  }
}

TEST_F(ComputeClassPool, ACpuPodAlsoWaitsForAPlaceholderThatIsStillPending) {
  showClass("priorities: [{machineType: n2-standard-8}]");
  addPool("class", "computeClass: c");
  submit("job", "cpu: {}");
  run();
  placeholdersLinger = true;
  placeholdersAreScheduled = false;
  addNode("class");
  run(20s);
  EXPECT_TRUE(pods.at("job-1-0").view.gated);
  placeholdersLinger = false;
  run();
  EXPECT_EQ(runsOn("job"), "class");
}

TEST_F(ComputeClassPool, ACpuPodAlsoWaitsForAPlaceholderThatTheWatchHasNotShown) {
  showClass("priorities: [{machineType: n2-standard-8}]");
  addPool("class", "computeClass: c");
  placeholdersAreShown = false;
  submit("job", "cpu: {}");
  run();
  addNode("class");
  run();
  EXPECT_TRUE(pods.at("job-1-0").view.gated);
  placeholdersAreShown = true;
  run();
  EXPECT_EQ(runsOn("job"), "class");
}

TEST_F(ComputeClassPool, AJobKeepsItsPlaceWhileTheHostsOfItsSliceJoinOneByOne) {
  showClass("priorities: [{tpu: {type: tpu-v6e-slice, count: 4, topology: 2x4}}]");
  addPool("class", "computeClass: c, machineType: ct6e-standard-4t, topology: 2x4");
  submit("job", "tpu: {chips: 8}");
  run();
  const Time reserved = status("job").reservation->since;
  addNode("class", "a", {{api::kNodePoolLabel, "one"}});
  run(30s);
  ASSERT_TRUE(status("job").reservation);
  EXPECT_EQ(status("job").reservation->since, reserved);
  addNode("class", "a", {{api::kNodePoolLabel, "one"}});
  run();
  EXPECT_EQ(runsOn("job"), "class");
}

TEST_F(ComputeClassPool, AnotherJobsPlaceholderDoesNotTakeTheNodeOfAStartingOne) {
  addClass();
  submit("first", kLong + "gpu: {chips: 4}");
  run();
  submit("second", "gpu: {chips: 4}");
  run();
  addNode("class");
  run();
  EXPECT_EQ(runsOn("first"), "class");
  EXPECT_THAT(placeholders(), ElementsAre("pending in "));
}

TEST_F(ComputeClassPool, AMoveIsHeldByAPlaceholderOnANodeOfItsOwn) {
  addPool("dear", "machineType: a2-highgpu-4g, scaling: Fixed, nodeHourlyUSD: 100");
  addNode("dear");
  submit("job", kLong + "gpu: {chips: 2}");
  run();
  addClass();
  addNode("class");
  submit("neighbour", "gpu: {chips: 2}, pools: [class]");
  run(9min);
  EXPECT_EQ(std::pair(runsOn("neighbour"), runsOn("job")),
            std::pair(std::string("class"), std::string("dear")));
  EXPECT_THAT(placeholders(), SizeIs(1));
  addNode("class");
  run(1min);
  EXPECT_EQ(runsOn("job"), "class");
  EXPECT_THAT(placeholders(), IsEmpty());
  EXPECT_EQ(nodeEdits, 0);
}

TEST_F(ComputeClassPool, ARenewedJobDoesNotLandOnTheNodeThatItIsLeaving) {
  addClass("flexStart: {enabled: true}, maxRunDurationSeconds: 14400");
  submit("job", kLong + "gpu: {chips: 4}");
  run();
  addNode("class", "a", {{api::kFlexStartLabel, "true"}});
  run(3h + 10min);
  const std::string fresh = addNode("class", "a", {{api::kFlexStartLabel, "true"}});
  run(1min);
  ASSERT_THAT(status("job").attempts, SizeIs(2));
  EXPECT_EQ(pods.at("job-2-0").view.node, fresh);
  EXPECT_THAT(placeholders(), IsEmpty());
}

class BesideAnEndingNode : public ComputeClassPool {
 protected:
  BesideAnEndingNode() {
    addClass("flexStart: {enabled: true}, maxRunDurationSeconds: 14400");
    ending = addNode("class", "a", {{api::kFlexStartLabel, "true"}});
    run(3h + 40min);
    addNode("class", "a", {{api::kFlexStartLabel, "true"}});
    placeholdersAreScheduled = false;
    submit("job", "gpu: {chips: 2}, work: {steps: 600, expectedRuntime: 10m}");
  }

  void bindWithoutItsImage() {
    Pod& pod = pods.at("job-1-0");
    pod.view.gated = false;
    pod.view.node = status("job").live()->nodeNames.front();
    pod.view.bindTime = now;
    pod.view.unpullable = "example/train";
    reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  }

  std::string ending;
};

TEST_F(BesideAnEndingNode, AStartWaitsUpToFiveMinutesForItToBeFilled) {
  run(4min);
  EXPECT_TRUE(pods.at("job-1-0").view.gated);
  run(2min);
  EXPECT_FALSE(pods.at("job-1-0").view.gated);
}

TEST_F(BesideAnEndingNode, TimeSpentGatedDoesNotCountAgainstAnImagePull) {
  run(4min + 30s);
  bindWithoutItsImage();
  run(110s);
  EXPECT_EQ(status("job").attempts.front().cause, std::nullopt);
  run(30s);
  EXPECT_EQ(status("job").attempts.front().cause, api::Cause::ImagePullFailed);
}

TEST_F(BesideAnEndingNode, AnImagePullKeepsItsTimeWhenThatNodeGoes) {
  run(4min + 30s);
  bindWithoutItsImage();
  removeNode(ending);
  run(110s);
  EXPECT_EQ(status("job").attempts.front().cause, std::nullopt);
  run(30s);
  EXPECT_EQ(status("job").attempts.front().cause, api::Cause::ImagePullFailed);
}

TEST_F(BesideAnEndingNode, ARepelledPodKeepsItsTimeWhenThatNodeGoes) {
  run(4min + 30s);
  removeNode(ending);
  // The fixture's own pod stays gated, so that its scheduler does not bind it.
  Pod pod = pods.at("job-1-0");
  pod.view.gated = false;
  pod.view.trouble = "Unschedulable: 1 node(s) didn't satisfy existing pods anti-affinity rules";
  reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  run(140s);
  EXPECT_EQ(status("job").attempts.front().end, std::nullopt);
  run(30s);
  EXPECT_EQ(status("job").attempts.front().end, api::AttemptEnd::NotStarted);
}

TEST_F(BesideAnEndingNode, APodThatIsBoundAtOnceGetsNoMoreTimeForItsImage) {
  run();
  bindWithoutItsImage();
  run(3min + 10s);
  EXPECT_EQ(status("job").attempts.front().cause, api::Cause::ImagePullFailed);
}

TEST_F(ComputeClassPool, ASmallJobShunsTheNeighbourThatStaysOnAnEndingNode) {
  addClass("flexStart: {enabled: true}, maxRunDurationSeconds: 14400");
  submit("job", kLong + "gpu: {chips: 2}");
  submit("neighbour", "gpu: {chips: 2}, work: {steps: 9000, expectedRuntime: 9000s}");
  run();
  addNode("class", "a", {{api::kFlexStartLabel, "true"}});
  run(3h + 10min);
  addNode("class", "a", {{api::kFlexStartLabel, "true"}});
  run();
  EXPECT_EQ(lastLaunch.attempt, 2);
  EXPECT_THAT(lastLaunch.shunned, ElementsAre(std::pair("neighbour", 1)));
}

TEST_F(ComputeClassPool, RaisingTheClasssRunLimitOverrulesWhatOlderNodesShowed) {
  addClass("flexStart: {enabled: true}, maxRunDurationSeconds: 7200");
  addNode("class", "a", {}, 2h);
  submit("job", "gpu: {chips: 4}, work: {expectedRuntime: 10h}");
  run();
  EXPECT_EQ(requestOf("job"), "nothing");
  showClass("priorities: [{machineType: a2-highgpu-4g, flexStart: {enabled: true}}]");
  run();
  EXPECT_EQ(requestOf("job"), "class");
}

TEST_F(ComputeClassPool, AClassThatIsEditedUnderItsNodesBuysNoneAtTheOldPrice) {
  addClass("spot: true");
  const std::string old = addNode("class", "a", {{api::kSpotLabel, "true"}});
  submit("first", kLong + "gpu: {chips: 4}");
  run();
  showClass("priorities: [{machineType: a2-highgpu-8g}]");
  submit("second", "gpu: {chips: 4}");
  run(1min);
  EXPECT_THAT(ready(), StartsWith("SourceChanged"));
  EXPECT_EQ(runsOn("first"), "class");
  EXPECT_THAT(placeholders(), IsEmpty());
  removeNode(old);
  run();
  EXPECT_NEAR(poolStatus("class").nodeHourly->usd(), 29.39, 0.01);
  EXPECT_THAT(condition(poolStatus("class").conditions, "MachineTypeDiffers"), HasSubstr("a2-highgpu-8g"));
}

TEST_F(ComputeClassPool, TheHostsOfTwoSlicesDoNotMakeAGang) {
  showClass("priorities: [{tpu: {type: tpu-v6e-slice, count: 4, topology: 2x4}}]");
  addPool("class", "computeClass: c, machineType: ct6e-standard-4t, topology: 2x4");
  submit("job", "tpu: {chips: 8}");
  for (const char* slice : {"one", "other"}) addNode("class", "a", {{api::kNodePoolLabel, slice}});
  run();
  EXPECT_THAT(status("job").attempts, IsEmpty());
  addNode("class", "a", {{api::kNodePoolLabel, "one"}});
  run();
  EXPECT_THAT(status("job").attempts, SizeIs(1));
}

TEST_F(ComputeClassPool, OneKarpenterNodePoolServesAPoolForEachCapacity) {
  const std::string spec =
      "accelerator: nvidia-l4, chipsPerNode: 1, machineType: g6.xlarge, nodeSelector: "
      "{karpenter.sh/nodepool: gpu}, ";
  addPool("spot", spec + "capacity: Spot, nodeHourlyUSD: 0.3");
  addPool("steady", spec + "nodeHourlyUSD: 0.8");
  run();
  EXPECT_THAT(ready("spot"), AllOf(StartsWith("SourceNotFound"), HasSubstr("NodePool gpu")));
  reconciler.apply(Changed<KarpenterNodePool>{parseKarpenterNodePool(
      test::yaml("{metadata: {name: gpu}, spec: {template: {spec: {requirements: [{key: "
                 "karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}}"))});
  submit("job", "gpu: {chips: 1}, capacity: OnDemand");
  run();
  addNode("steady");
  run();
  EXPECT_EQ(runsOn("job"), "steady");
  EXPECT_THAT(ready("spot"), StartsWith("Ready"));
  EXPECT_EQ(nodeEdits, 0);
}

}  // namespace
}  // namespace trimtab::core
