#include "api/pod_needs.h"

#include <bit>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"
#include "tests/support/resources.h"

namespace trimtab::api {
namespace {

using test::yaml;

TEST(Requests, AreCountedAsTheSchedulerDoes) {
  const Json pod = yaml(R"(
initContainers:
- {restartPolicy: Always, resources: {requests: {cpu: 500m}}}
- {resources: {requests: {cpu: 1, memory: 10Gi}}}
containers:
- {resources: {limits: {cpu: 2, memory: 1Gi}}}
- {resources: {requests: {cpu: '1'}, limits: {cpu: 64}}}
overhead: {cpu: 0.25})");
  EXPECT_EQ(requestsOf(pod), (Requests{3.75, 10 * kGibibyte, 1}));
}

TEST(ConfigMaps, AreNeededUnlessTheyAreOptionalOrNeverMounted) {
  const Json pod = yaml(R"(
spec:
  initContainers: [{envFrom: [{configMapRef: {name: all}}, {configMapRef: {name: spare, optional: true}}, {secretRef: {name: s}}]}]
  containers:
  - env: [{valueFrom: {configMapKeyRef: {name: flags, key: rate}}}]
    volumeMounts: [{name: plain}, {name: joined}]
  volumes:
  - {name: plain, configMap: {name: flags, items: [{key: size}]}}
  - {name: joined, projected: {sources: [{configMap: {name: part}}]}}
  - {name: unused, configMap: {name: unused}})");
  EXPECT_EQ(needsOf(pod, "", "").configMaps,
            (decltype(PodNeeds::configMaps){{"all", {}}, {"flags", {"rate", "size"}}, {"part", {}}}));
}

TEST(Overrides, ThatNameManyAcceleratorsShareOneCopyOfWhatIsTheSame) {
  const TrainingJob job = test::job(
      "gpu: {}, overrides: [{accelerators: [a, b, c], template: {spec: {hostIPC: true}}}, "
      "{accelerators: [d, c], template: {spec: {terminationGracePeriodSeconds: 90}}}]");
  EXPECT_EQ(job.spec.variants().size(), 2);
  EXPECT_EQ(&job.spec.needsOn("b"), &job.spec.needsOn("nvidia-l4"));
  EXPECT_EQ(job.spec.needsOn("c").gracePeriod, 90s);
}

TEST(Overrides, InManyCombinationsAreKeptForAFewAndRightForAll) {
  std::string overrides;
  for (int bit = 0; bit < 6; ++bit) {
    overrides += "{template: {spec: {nodeSelector: {bit" + std::to_string(bit) + ": set}}}, accelerators: [";
    for (int number = 0; number < 64; ++number)
      overrides += (number & (1 << bit)) != 0 ? "chip" + std::to_string(number) + ", " : "";
    overrides += "]}, ";
  }
  const TrainingJob job = test::job("gpu: {}, overrides: [" + overrides + "]");
  EXPECT_EQ(job.spec.variants().size(), 19);
  for (unsigned number = 0; number < 64; ++number)
    EXPECT_EQ(job.spec.needsOn("chip" + std::to_string(number)).demand.nodeRules.size(),
              std::popcount(number));
}

PodNeeds withCheckpoint(const std::string& path) {
  return needsOf({{"spec", yaml(R"(
containers:
- name: t
  workingDir: /scratch
  volumeMounts:
  - {name: scratch, mountPath: /scratch/}
  - {name: disk, mountPath: /scratch/kept, subPath: runs}
  - {name: disk, mountPath: /disk}
  - {name: fuse, mountPath: /gcs}
  - {name: bare, mountPath: /bare}
volumes:
- {name: scratch, emptyDir: {}}
- {name: bare}
- {name: disk, persistentVolumeClaim: {claimName: c}}
- {name: fuse, csi: {volumeAttributes: {bucketName: b}}})")}},
                 "t", path);
}

TEST(Checkpoint, IsFleetingIfItsDeepestMountIsAnEmptyDir) {
  for (const char* path : {"/scratch", "/scratch/run", "run", "file:///scratch/run", "/disk/../scratch/run",
                           "/scratch/kept-not"})
    EXPECT_EQ(withCheckpoint(path).ephemeralVolume, "scratch") << path;
  EXPECT_EQ(withCheckpoint("/bare/run").ephemeralVolume, "bare");
  for (const char* path : {"/scratch/kept/run", "/scratchy", "gs://b/scratch"})
    EXPECT_EQ(withCheckpoint(path).ephemeralVolume, "") << path;
}

TEST(Checkpoint, HasOnePlaceHoweverItIsReached) {
  const auto place = [](const char* path) { return withCheckpoint(path).checkpointPlace; };
  EXPECT_EQ(place("/scratch/kept/a"), place("/disk/runs/a/"));
  EXPECT_EQ(place("/gcs/a"), place("gs://b/a/"));
  EXPECT_NE(place("gs://b/a"), place("gs://b/a2"));
}

}  // namespace
}  // namespace trimtab::api
