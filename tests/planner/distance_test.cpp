#include "core/planner/distance.h"

#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using test::candidate;

constexpr Time kNow{1'800'000'000s};

TEST(Egress, IsPricedByHowFarItGoes) {
  const Egress egress;
  for (const auto& [from, to, usd] : std::vector<std::tuple<const char*, const char*, double>>{
           {"us-central1", "us-central1", 0},
           {"us-central1", "northamerica-northeast1", 0.02},
           {"europe-west4", "europe-north1", 0.02},
           {"europe-west4", "us-east4", 0.05},
           {"us-east4", "asia-east1", 0.08},
           {"asia-east1", "asia-south1", 0.08},
           {"us-east-1", "us-west-2", 0.02},
           {"us-east1", "us-east-1", 0.12},
           {"us-east1", "basement", 0.12}}) {
    EXPECT_EQ(egress.priceBetween(from, to), usd) << from << " to " << to;
    EXPECT_EQ(egress.priceBetween(to, from), usd) << to << " to " << from;
  }
}

class Distance : public testing::Test {
 protected:
  static api::TrainingJob job(const std::string& checkpoint, const std::string& more = "") {
    api::TrainingJob made = test::job(
        "gpu: {chips: 1}, clusters: ['*'], work: {steps: 100, expectedRuntime: 10h}, checkpoint: {interval: "
        "10m, " +
        checkpoint + "}" + more);
    made.meta.created = kNow;
    return made;
  }
  static api::TrainingJob resumed(api::TrainingJob job) {
    job.status.progress.done = 0.5;
    job.status.attempts.push_back(
        {.number = 1, .placement = {"near", "nvidia-l4", 1, 1}, .gangComplete = true, .endTime = kNow});
    return job;
  }

  test::Market market{
      {"near", "machineType: g2-standard-8, region: us-central1, nodeHourlyUSD: 20"},
      {"far", "machineType: g2-standard-8, region: us-east4, nodeHourlyUSD: 10, cluster: east"}};
};

TEST_F(Distance, OutweighsALowerPriceOnlyForALargeCheckpoint) {
  EXPECT_EQ(market.rank(job("path: 'gs://b/c', sizeGiB: 50")).choice()->placement.cluster, "east");
  const Ranking ranking = market.rank(job("path: 'gs://b/c', sizeGiB: 100"));
  EXPECT_EQ(ranking.choice()->placement.cluster, "local");
  EXPECT_EQ(ranking.choice()->egress, Money{});
  // Sixty periodic saves and the last one cost $2 each.
  EXPECT_NEAR(candidate(ranking, "far", 1).egress.usd(), 122, 0.01);
  EXPECT_FALSE(candidate(ranking, "far", 1).strands());
}

TEST_F(Distance, IsCountedFromTheBucketsRegion) {
  const Ranking ranking = market.rank(job("path: 'gs://b/c', sizeGiB: 100, region: us-east4"));
  EXPECT_EQ(candidate(ranking, "far", 1).egress, Money{});
  EXPECT_NEAR(candidate(ranking, "near", 1).egress.usd(), 122, 0.01);
}

TEST_F(Distance, AddsARestoreAndItsTimeOnlyIfThereIsWorkToRestore) {
  const api::TrainingJob fresh = job("path: 'gs://b/c', sizeGiB: 100");
  const auto extraDelay = [](const Ranking& ranking) {
    return candidate(ranking, "far", 1).delay - candidate(ranking, "near", 1).delay;
  };
  EXPECT_EQ(extraDelay(market.rank(fresh)), 0s);
  const Ranking ranking = market.rank(resumed(fresh));
  EXPECT_EQ(extraDelay(ranking), 400s);
  EXPECT_NEAR(candidate(ranking, "far", 1).egress.usd(), 64, 0.01);
}

TEST_F(Distance, IsNotFreeForACheckpointOfUnknownSize) {
  const auto transferOf = [&](const std::string& more) {
    return candidate(market.rank(job("path: 'gs://b/c'", more)), "far", 1).transfer.usd();
  };
  EXPECT_NEAR(transferOf(""), 0.2, 1e-6);
  EXPECT_NEAR(transferOf(", model: {parameters: 1B}"), 16e9 / (1U << 30U) * 0.02, 1e-3);
}

TEST_F(Distance, IsCrossedOnlyByACheckpointInObjectStorage) {
  const auto refusal = [&](const api::TrainingJob& each) {
    return candidate(market.rank(resumed(each)), "far", 1).rejected;
  };
  for (const char* path : {"path: /c", "path: 'hdfs://name/c'"})
    EXPECT_THAT(refusal(job(path)),
                testing::HasSubstr("written in cluster local, and only one in object storage"));
  EXPECT_EQ(refusal(job("path: 's3://b/c'")), "");
  EXPECT_EQ(
      refusal(job("path: /mnt/c",
                  ", template: {spec: {containers: [{name: t, volumeMounts: [{name: b, mountPath: /mnt}]}], "
                  "volumes: [{name: b, csi: {volumeAttributes: {bucketName: b}}}]}}")),
      "");
  EXPECT_EQ(market.rank(job("path: /c")).choice()->placement.cluster, "east");
}

TEST(Multislice, KeepsToOneCluster) {
  constexpr const char* kLocal = "machineType: ct5lp-hightpu-4t, topology: 2x4";
  const test::Market market{{"a", kLocal},
                            {"b", "machineType: ct5lp-hightpu-4t, topology: 2x4, cluster: east"}};
  EXPECT_EQ(market.rank(test::job("tpu: {chips: 16, slices: 2}, clusters: ['*']")).choice(), nullptr);
}

}  // namespace
}  // namespace trimtab::planner
