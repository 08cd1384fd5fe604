#include "tests/simulator/play.h"

namespace trimtab::simulator {
namespace {

// The member's spot pool comes into stock after two hours.
Ledger play(const std::string& size) {
  return Play()
      .pool("near", "machineType: a2-highgpu-1g, region: us-central1, nodeHourlyUSD: 4")
      .pool("far",
            "machineType: a2-highgpu-1g, region: us-east4, nodeHourlyUSD: 1, capacity: Spot, cluster: east",
            {0, 0, 1})
      .job(
          "gpu: {chips: 1}, clusters: [local, east], work: {steps: 36000, expectedRuntime: 10h}, "
          "checkpoint: {path: 'gs://b/c', interval: 10m, sizeGiB: " +
              size + "}",
          a100(1))
      .run();
}

TEST(Clusters, AJobFollowsCapacityAndPaysForEachSaveAndRestore) {
  const Ledger ledger = play("5");
  const auto& runs = ledger.jobs.at(0).runs;
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[0].egress, Money{});
  EXPECT_EQ(runs[1].placement.cluster, "east");
  EXPECT_EQ(runs[1].how, RunEnd::Finished);
  const double trained = inSeconds(runs[1].end - runs[1].start - 300s - 20s);
  EXPECT_NEAR(inSeconds(runs[0].end - runs[0].start - 300s - 60s) + trained, 36000, 1);
  EXPECT_NEAR(ledger.egress.usd(), (std::floor(trained / 600) + 2) * 5 * 0.02, 1e-6);
}

TEST(Clusters, AJobStaysWhereEgressWouldEatTheSaving) {
  const Ledger ledger = play("30");
  EXPECT_EQ(ledger.jobs.at(0).runs.size(), 1);
  EXPECT_EQ(ledger.egress, Money{});
}

TEST(Clusters, AnUnknownOneIsRefusedByName) {
  const Play typo = Play()
                        .pool("near", "machineType: a2-highgpu-1g")
                        .job("gpu: {chips: 1}, clusters: [wset], work: {steps: 1}", a100(1));
  EXPECT_THAT(test::errorOf(readScenario(dumpJson(typo.scenario), "s")),
              testing::HasSubstr("spec.clusters: no pool has the spec.cluster wset"));
}

}  // namespace
}  // namespace trimtab::simulator
