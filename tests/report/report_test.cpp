#include "cli/report/report.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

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
