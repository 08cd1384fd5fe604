#include <gmock/gmock.h>

#include "tests/support/resources.h"

namespace trimtab::planner {
namespace {

using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;

const Market kMarket{{"small", "machineType: g2-standard-8, capacity: Spot"},
                     {"large", "machineType: g2-standard-32"},
                     {"zonal",
                      "machineType: g2-standard-32, nodeSelector: {cloud.google.com/gke-nodepool: z, "
                      "topology.kubernetes.io/zone: a}"}};

std::vector<std::string> openTo(const std::string& podSpec, const std::string& more = "") {
  std::vector<std::string> pools;
  const Ranking ranking =
      kMarket.rank(job("gpu: {}, checkpoint: {path: 'gs://b'}, template: {spec: {containers: [{name: t}], " +
                       podSpec + "}}" + more));
  for (const Candidate& each : ranking.candidates) {
    if (each.rejectReason == RejectReason::None) pools.push_back(each.placement.pool);
  }
  return pools;
}

std::string affinity(const std::string& expression) {
  return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
         "[{matchExpressions: [" +
         expression + "]}]}}}";
}

TEST(PodFit, FollowsWhatIsKnownOfAPoolsLabelsAndTrustsTheRest) {
  EXPECT_THAT(openTo("nodeSelector: {cloud.google.com/gke-spot: 'true'}"), ElementsAre("small"));
  EXPECT_THAT(openTo(affinity("{key: cloud.google.com/gke-spot, operator: DoesNotExist}")),
              ElementsAre("large", "zonal"));
  EXPECT_THAT(openTo("nodeSelector: {topology.kubernetes.io/zone: b}"), ElementsAre("small", "large"));
  EXPECT_THAT(openTo("nodeSelector: {team: vision}"), ElementsAre("small", "large", "zonal"));
}

TEST(PodFit, CountsTheOverrideForTheAcceleratorInQuestion) {
  const std::string change = "template: {spec: {containers: [{name: t, resources: {requests: {cpu: 8}}}]}}}]";
  EXPECT_THAT(openTo("hostIPC: false", ", overrides: [{accelerators: [nvidia-l4], " + change),
              ElementsAre("large", "zonal"));
  EXPECT_THAT(openTo("hostIPC: false", ", overrides: [{accelerators: [tpu], " + change),
              ElementsAre("small", "large", "zonal"));
}

TEST(PodFit, LeavesOutWhatGkeKeepsOfTheMachine) {
  const auto asking = [](const std::string& resources) {
    return openTo("resources: {requests: {" + resources + "}}");
  };
  EXPECT_THAT(asking("memory: 28Gi, cpu: 7900m"), ElementsAre("small", "large", "zonal"));
  EXPECT_THAT(asking("memory: 30Gi"), ElementsAre("large", "zonal"));
  EXPECT_THAT(asking("cpu: 7920m"), ElementsAre("large", "zonal"));
}

TEST(Multislice, JoinsTheCheapestPoolsOfOneShapeAndZone) {
  const Market market{{"a",
                       "machineType: ct6e-standard-4t, topology: 4x4, nodeHourlyUSD: 1, nodeSelector: "
                       "{topology.kubernetes.io/zone: x}"},
                      {"b",
                       "machineType: ct6e-standard-4t, topology: 4x4, nodeHourlyUSD: 2, nodeSelector: "
                       "{topology.kubernetes.io/zone: w}"},
                      {"c", "machineType: ct6e-standard-4t, topology: 4x4, nodeHourlyUSD: 3"},
                      {"other-shape", "machineType: ct6e-standard-4t, topology: 2x4, nodeHourlyUSD: 1"},
                      {"one-host", "machineType: ct6e-standard-4t, nodeHourlyUSD: 1"}};
  const Ranking ranking = market.rank(job("tpu: {chips: 32, slices: 2}"));
  const api::Placement& chosen = ranking.choice()->placement;
  EXPECT_THAT(chosen.pools(), ElementsAre("a", "c"));
  EXPECT_EQ(std::pair(chosen.nodes, chosen.hourly), std::pair(8, HourlyRate::fromUsd(16)));
  EXPECT_THAT(candidate(ranking, "other-shape", 8).rejected, HasSubstr("each slice needs a pool"));
  EXPECT_THAT(candidate(ranking, "one-host", 4).rejected, HasSubstr("needs multi-host slices"));
}

}  // namespace
}  // namespace trimtab::planner
