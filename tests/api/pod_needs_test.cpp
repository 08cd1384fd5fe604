#include "api/pod_needs.h"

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
  EXPECT_EQ(requestsOf(pod), (Requests{3.75, 10 * kGibibyte}));
}

PodNeeds withCheckpoint(const std::string& path) {
  return needsOf(yaml(R"(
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
- {name: fuse, csi: {volumeAttributes: {bucketName: b}}})"),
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
