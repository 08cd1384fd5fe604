// The limits that GKE puts on zones, slices, disks and reservations.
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

class GkeLimits : public CloudTest {
 protected:
  void addClaim(const std::string& storageClass, const std::string& claim) {
    reconciler.apply(Changed<StorageClass>{
        parseStorageClass(test::yaml("{metadata: {name: s}, provisioner: pd.csi.storage.gke.io, "
                                     "volumeBindingMode: WaitForFirstConsumer, " +
                                     storageClass + "}"))});
    reconciler.apply(Changed<VolumeClaim>{parseVolumeClaim(
        test::yaml("{metadata: {name: v, namespace: team}, spec: {storageClassName: s, " + claim + "}}"))});
  }
  const std::string mounts =
      "template: {spec: {containers: [{name: t}], volumes: [{name: v, persistentVolumeClaim: {claimName: "
      "v}}]}}";
};

TEST_F(GkeLimits, JobsFillOneZoneAndThenTheNext) {
  addPool("p", "machineType: g2-standard-8, zones: [a, b], maxNodesPerZone: 2");
  for (const char* job : {"1", "2", "3", "4", "5"}) submit(job, "gpu: {chips: 1}");
  submit("gang", "gpu: {chips: 3}");
  run();
  EXPECT_THAT(placeholders(), ElementsAre("pending in a", "pending in a", "pending in b", "pending in b"));
  EXPECT_THAT(condition(status("5").conditions, "Placed"), HasSubstr("maxNodesPerZone is 2"));
  EXPECT_THAT(condition(status("gang").conditions, "Admitted"),
              AllOf(StartsWith("NothingFits"), HasSubstr("maxNodesPerZone is 2")));
}

TEST_F(GkeLimits, AGangGoesToAZoneThatHasRoomForAllOfIt) {
  addPool("p", "machineType: g2-standard-8, zones: [a, b], maxNodesPerZone: 2");
  addNode("p", "a");
  submit("small", "gpu: {chips: 1}");
  run();
  submit("gang", "gpu: {chips: 2}");
  run();
  EXPECT_THAT(placeholders(), ElementsAre("pending in b", "pending in b"));
}

TEST_F(GkeLimits, AGangLeavesTheOneNodeOfAZoneThatIsOutOfStock) {
  addPool("p", "machineType: g2-standard-8, zones: [a, b]");
  addNode("p", "a");
  submit("gang", "gpu: {chips: 2}");
  run();
  ASSERT_THAT(placeholders(), testing::Contains("pending in a"));
  for (const auto& [name, pod] : pods)
    reconciler.apply(Changed<AutoscalerEvent>{{name, pod.uid, "FailedScaleUp", "GCE out of resources", now}});
  run(6min);
  EXPECT_THAT(placeholders(), ElementsAre("pending in b", "pending in b"));
  for (int node = 0; node < 2; ++node) addNode("p", "b");
  run();
  EXPECT_EQ(runsOn("gang"), "p");
}

TEST_F(GkeLimits, ASliceThatGoogleHasQueuedCostsOnlyOneJobItsTimeout) {
  const std::string slice = "machineType: ct6e-standard-4t, topology: 2x4, ";
  addPool("cheap", slice + "nodeHourlyUSD: 4");
  addPool("dear", slice + "nodeHourlyUSD: 10, scaling: Fixed");
  for (int host = 0; host < 2; ++host) addNode("dear");
  submit("job", kLong + "tpu: {chips: 8}");
  run();
  for (const auto& [name, pod] : pods)
    reconciler.apply(Changed<AutoscalerEvent>{{name, pod.uid, "TriggeredScaleUp", "", now}});
  run(11min);
  EXPECT_EQ(runsOn("job"), "dear");
  EXPECT_THAT(condition(poolStatus("cheap").conditions, "RequestOutstanding"), HasSubstr("is billed"));
  run(3h);
  EXPECT_EQ(requestOf("job"), "cheap");
  EXPECT_THAT(placeholders(), SizeIs(2));
  EXPECT_FALSE(poolStatus("cheap").backoff);
  for (int host = 0; host < 2; ++host) addNode("cheap");
  run(1min);
  EXPECT_EQ(runsOn("job"), "cheap");
  EXPECT_FALSE(poolStatus("cheap").outstandingUntil);
}

TEST_F(GkeLimits, AMachineThatTakesOnlyHyperdisksGetsNoJobWithAPersistentDisk) {
  addPool("p", "machineType: ct6e-standard-4t");
  submit("job", "tpu: {chips: 4}, " + mounts);
  for (const char* parameters : {"", "parameters: {type: pd-balanced}"}) {
    addClaim(parameters, "accessModes: [ReadWriteOnce]");
    run(1min);
    EXPECT_THAT(condition(status("job").conditions, "Admitted"), HasSubstr("Hyperdisk"));
    EXPECT_THAT(placeholders(), IsEmpty());
  }
  addClaim("parameters: {type: hyperdisk-balanced}", "accessModes: [ReadWriteOnce]");
  run();
  EXPECT_THAT(placeholders(), SizeIs(1));
}

TEST_F(GkeLimits, NoNodeIsBoughtForASharedClaimThatADiskCannotServe) {
  addPool("p", "machineType: g2-standard-8");
  addClaim("", "accessModes: [ReadWriteMany]");
  submit("job", "gpu: {chips: 1}, " + mounts);
  run(1min);
  EXPECT_THAT(condition(status("job").conditions, "Admitted"), HasSubstr("Filestore"));
  EXPECT_THAT(placeholders(), IsEmpty());
}

TEST_F(GkeLimits, ACalendarReservationIsUsedFromItsStartUntilJustBeforeItsEnd) {
  const Time end = now + 10h;
  addPool("calendar", "machineType: a3-highgpu-8g, capacity: Reserved, reservation: {name: r, startTime: '" +
                          formatTime(now + 1h) + "', endTime: '" + formatTime(end) + "'}");
  addPool("on-demand", "machineType: a3-highgpu-8g, scaling: Fixed");
  addNode("on-demand");
  submit("job", kLong + "gpu: {chips: 8}");
  submit("fragile", "gpu: {chips: 8}, work: {expectedRuntime: 20h}, pools: [calendar]");
  run(50min);
  EXPECT_THAT(condition(poolStatus("calendar").conditions, "Ready"), StartsWith("ReservationNotStarted"));
  EXPECT_NEAR(poolStatus("calendar").nodeHourly->usd(), 41.60, 0.01);
  EXPECT_THAT(placeholders(), IsEmpty());
  run(12min);
  EXPECT_THAT(placeholders(), SizeIs(1));
  EXPECT_THAT(condition(status("fragile").conditions, "Admitted"), HasSubstr("its reservation ends"));
  addNode("calendar");
  run(end - now - 20min);
  EXPECT_EQ(runsOn("job"), "calendar");
  run(19min);
  EXPECT_EQ(runsOn("job"), "on-demand");
  run(2h);
  EXPECT_THAT(condition(poolStatus("calendar").conditions, "Ready"), StartsWith("ReservationEnded"));
  EXPECT_THAT(status("job").attempts, SizeIs(3));
  EXPECT_THAT(placeholders(), IsEmpty());
}

}  // namespace
}  // namespace trimtab::core
