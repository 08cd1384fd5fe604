#include "cli/report/report.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/capacity/providers.h"
#include "tests/support/resources.h"

namespace trimtab::report {
namespace {

using metrics::Moment;
using test::yaml;
using testing::ElementsAre;

// Ten hours, on nodes of four A100s at $2 a chip.
class Compiling : public testing::Test {
 protected:
  Compiling() {
    inventory.nodes["n"] = {
        "n", {"nvidia-tesla-a100", "us-central1", api::Capacity::OnDemand, HourlyRate::fromUsd(2)}, 4};
    inventory.nodeByAlias["n"] = "n";
  }

  void hold(const std::string& pod, Moment moment, int first = 0, int end = 100,
            const std::string& node = "n", const std::string& reporter = "dcgm") {
    const metrics::Attribution about = pod.empty() ? metrics::Attribution{{"gpu", reporter}}
                                                   : metrics::Attribution{{"team", pod}, {"gpu", reporter}};
    for (int step = first; step < end; ++step)
      history.holders[{about, node, "NVIDIA A100-SXM4-40GB"}][step] = moment;
  }

  Report run(const std::string& ns = "") const {
    return compile(inventory, history, {Time{}, 6min, 100}, ns);
  }

  std::vector<std::string> findingsFor(Moment moment, const Owner& owner = {"Job", "j"}) {
    inventory.pods[{"team", "pod"}] = {owner, "n", moment.chips};
    hold("pod", moment);
    const Report report = run();
    std::vector<std::string> names;
    for (const auto& finding : report.workloads.at(0).findings)
      names.emplace_back(api::nameOf(finding.waste));
    return names;
  }

  Inventory inventory;
  metrics::History history;
};

TEST_F(Compiling, NamesEachKindOfWasteAndLeavesAGoodJobAlone) {
  EXPECT_THAT(findingsFor({4, 1, 0.45F, 0.8F}), ElementsAre());
  EXPECT_THAT(findingsFor({1, 0, 0, 0.9F}), ElementsAre("idle"));
  EXPECT_THAT(findingsFor({1, 0.05F, 0, 0.02F}), ElementsAre("cpu-only", "cheaper-gpu"));
  EXPECT_THAT(findingsFor({1, 0.3F, 0.12F, 0.8F}), ElementsAre("input-bound"));
  EXPECT_THAT(findingsFor({4, 1, 0.2F, 0.3F}), ElementsAre("oversized"));
  EXPECT_THAT(findingsFor({1, 1, 0.16F, 0.3F}), ElementsAre("cheaper-gpu"));
  EXPECT_THAT(findingsFor({4, 1, 0.45F, 0.8F}, {"Job", "j", {}, true, true}),
              ElementsAre("cheaper-tpu", "fit-for-spot"));
  EXPECT_THAT(findingsFor({4}), ElementsAre());
}

TEST_F(Compiling, ChargesEachChipHourOnceToAPodOrToItsNode) {
  hold("train-0-x7k2p", {2, 0.45F, 0.1F, 0.8F}, 0, 50);
  hold("train-0-x7k2p", {2, 0.45F, 0.1F, 0.8F}, 0, 50, "n", "second-exporter");
  hold("", {2, 0, 0}, 0, 50);
  hold("", {4, 0, 0}, 50, 100);
  const Report report = run();
  EXPECT_EQ(report.workloads.at(0).owner.name, "train");
  EXPECT_EQ(report.workloads.at(0).usage.cost, Money::fromUsd(20));
  EXPECT_NEAR(report.workloads.at(0).saving().usd(), 10, 1e-4);
  EXPECT_EQ(report.nodes.at(0).saving(), Money::fromUsd(60));
  EXPECT_EQ(totalsBy(report, "namespace").at(1).group, "team");
  EXPECT_TRUE(run("other").workloads.empty() && run("team").nodes.empty());
}

TEST_F(Compiling, TakesNeitherAnUnknownPriceNorUnlabelledWorkForNothing) {
  hold("", {4, 0.9F, 0.5F});
  history.holders[{{{"team", "old"}}, "gone", "Quadro"}][0] = {1, 0, 0};
  const Report report = run();
  EXPECT_EQ(report.workloads.at(0).owner.kind, "Unattributed");
  EXPECT_FALSE(report.workloads.at(1).usage.cost);
  EXPECT_TRUE(report.nodes.empty());
  EXPECT_EQ(report.notes.size(), 2);
}

TEST_F(Compiling, IsLessSureOfANodeThatIsGoneAndBelievesNoOrdinaryPodAboutAnother) {
  hold("old", {1, 0, 0}, 0, 100, "gone");
  hold("victim", {1, 0, 0}, 0, 100, "gone", "forger");
  inventory.ordinaryPods.insert({"gpu", "forger"});
  const Report report = run();
  ASSERT_EQ(report.workloads.size(), 1);
  EXPECT_EQ(report.workloads[0].saving(), Money::fromUsd(20));
  EXPECT_EQ(report.workloads[0].findings[0].confidence, planner::Confidence::Medium);
}

TEST_F(Compiling, PricesANodeThatHasGoneByItsOwnHistoryAndOtherwiseOnlyIfThereIsNoDoubt) {
  metrics::PastObjects past;
  past.prices["spot"] = {"spot", "", "p", "nvidia-tesla-a100",   api::Capacity::Spot,
                         "",     4,  4,   HourlyRate::fromUsd(2)};
  past.nodes["old"] = {{{"node_kubernetes_io_instance_type", "a2-highgpu-1g"},
                        {"cloud_google_com_gke_spot", "true"},
                        {"topology_kubernetes_io_region", "us-central1"}},
                       1};
  past.jobs[{"team", "my-run-0a1b2c3d"}] = {"my.run", "vit", {{"example_com_team", "vision"}}};
  past.pods[{"team", "lab-0"}] = {
      "StatefulSet", "lab", {{"notebook_name", "lab"}, {"example_com_team", "nlp"}}};
  inventory.remember(past);
  hold("my-run-0a1b2c3d-1-0-x7k2p", {4, 1, 0.5F}, 0, 100, "spot");
  hold("lab-0", {1, 1, 0.5F}, 0, 100, "old");
  hold("unplaced", {1, 1, 0.5F}, 0, 100, "forgotten");
  const Report report = run();
  std::map<std::string, const Entry*> found;
  for (const Entry& each : report.workloads) found[each.owner.kind + "/" + each.owner.name] = &each;
  EXPECT_EQ(found.at("TrainingJob/my.run")->usage.cost, Money::fromUsd(20));
  EXPECT_EQ(groupOf(*found.at("TrainingJob/my.run"), "example.com/team"), "vision");
  EXPECT_NEAR(found.at("Notebook/lab")->usage.cost.value().usd(), 19.3, 0.1);
  EXPECT_EQ(groupOf(*found.at("Notebook/lab"), "example.com/team"), "nlp");
  EXPECT_FALSE(found.at("Gone/unplaced")->usage.cost);
}

TEST_F(Compiling, AddsThePartsOfASharedGpuUpToItsNode) {
  const auto costOfAnHour = [&](const char* machine, int parts, const std::function<void()>& fill) {
    history = {};
    inventory.pods.clear();
    inventory.nodes["n"] = {
        "n", hardwareOf({{api::kMachineTypeLabel, machine}, {api::kRegionLabel, "us-central1"}}, parts, {}),
        parts};
    fill();
    Money sum;
    for (const Subtotal& each : totalsBy(run(), "kind")) sum += each.cost;
    return sum.usd() / 10;
  };
  EXPECT_NEAR(costOfAnHour("a2-highgpu-1g", 7,
                           [&] {
                             for (const char* pod : {"a", "b", "c"}) hold(pod, {1, -1, 0.1F});
                             hold("", {4, -1, 0});
                           }),
              3.67, 0.01);
  // A time-shared GPU has one series, which names one of its pods.
  EXPECT_NEAR(costOfAnHour("g2-standard-8", 4,
                           [&] {
                             for (const char* pod : {"a", "b", "c"})
                               inventory.pods[{"team", pod}] = {{"Pod", pod}, "n", 1, Time{}};
                             hold("a", {1, 1, 0.4F});
                           }),
              0.85, 0.01);
}

TEST_F(Compiling, GivesAnUnusedReservationARowAndAFindingAndCountsItsIdleNodeOnce) {
  inventory.pools = {core::resolvePool(
      test::pool("r", "machineType: a2-highgpu-4g, capacity: Reserved, maxNodes: 2, nodeHourlyUSD: 8"))};
  inventory.poolsCreated["r"] = {};
  inventory.nodes["n"].hardware.capacity = api::Capacity::Reserved;
  inventory.nodes["n"].hardware.pool = "r";
  hold("train", {2, 1, 0.5F});
  hold("", {2, 0, 0});
  const Report report = run();
  ASSERT_EQ(report.nodes.size(), 1);
  EXPECT_EQ(report.nodes[0].owner.kind, "Reservation");
  EXPECT_EQ(report.nodes[0].saving(), Money::fromUsd(160 - 40));
  EXPECT_THAT(report.nodes[0].findings.at(0).advice, testing::HasSubstr("75%"));
}

TEST_F(Compiling, CallsTheRestOfAPoolsBillBootingOnlyIfThePoolScales) {
  for (const std::string scaling : {"Operator", "Fixed"}) {
    inventory.pools.push_back(
        core::resolvePool(test::pool(scaling, "machineType: a2-highgpu-4g, scaling: " + scaling)));
    inventory.poolBills[scaling] = Money::fromUsd(5);
  }
  const Report report = run();
  ASSERT_EQ(report.nodes.size(), 1);
  EXPECT_EQ(report.nodes[0].owner.name, "Operator");
  EXPECT_EQ(report.nodes[0].usage.cost, Money::fromUsd(5));
}

TEST_F(Compiling, CountsAPlaceholdersChipsAsFree) {
  inventory.poolStems = {"spot-0a1b2c3d"};
  hold("spot-0a1b2c3d-0", {4, 0, 0});
  const Report report = run();
  EXPECT_THAT(report.workloads, ElementsAre());
  EXPECT_EQ(report.nodes.at(0).usage.cost, Money::fromUsd(80));
}

TEST(Owners, AreFoundForEveryKindOfWorkload) {
  const auto ownerOf = [](const std::string& labels, const std::string& kind, const std::string& name) {
    const Owner owner =
        ownerOfPod(yaml("{metadata: {name: pod, labels: {" + labels +
                        "}, ownerReferences: [{controller: " + (kind.empty() ? "false" : "true") +
                        ", kind: '" + kind + "', name: '" + name + "'}]}}"));
    return owner.kind + "/" + owner.name;
  };
  EXPECT_EQ(ownerOf("", "", ""), "Pod/pod");
  EXPECT_EQ(ownerOf("", "Job", "a"), "Job/a");
  EXPECT_EQ(ownerOf("jobset.sigs.k8s.io/jobset-name: a", "Job", "a-workers-0"), "JobSet/a");
  EXPECT_EQ(ownerOf("training.kubeflow.org/job-name: a", "PyTorchJob", "a"), "PyTorchJob/a");
  EXPECT_EQ(ownerOf("ray.io/cluster: a", "RayCluster", "a"), "RayCluster/a");
  EXPECT_EQ(ownerOf("notebook-name: a", "StatefulSet", "a"), "Notebook/a");
  EXPECT_EQ(ownerOf("pod-template-hash: x", "ReplicaSet", "a-x"), "Deployment/a");
  EXPECT_EQ(stemsOf("bert-worker-3").back(), "bert");
  EXPECT_EQ(stemsOf("run-7").back(), "run-7");
  EXPECT_EQ(Inventory().ownerOf({"n", "my-run-0a1b2c3d-2-0-x7k2p"}).name, "my-run");
}

}  // namespace
}  // namespace trimtab::report
