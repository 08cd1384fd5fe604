// Nodes that would be billed for nothing: dead ones, those of a deleted pool, and those of a deleted job.
#include "api/names.h"
#include "tests/capacity/pool_fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class AbandonedNodes : public PoolTest {
 protected:
  // The node's pods cannot be confirmed ended, so it looks busy.
  void addDownNode(const std::string& name) {
    addNode(name) = {.name = name, .zone = "a", .foreignPods = true, .down = true};
  }
  void addBusyNodes(int count) {
    for (int index = 0; index < count; ++index) addNode("busy" + std::to_string(index)).foreignPods = true;
  }
  Names deletedAfter(Duration later) {
    const auto* removal = actionIn<RemoveNodes>(step(later));
    EXPECT_TRUE(removal == nullptr || removal->dead);
    return removal == nullptr ? Names{} : removal->names;
  }
  void forget(const std::string& name) {
    std::erase_if(nodes, [&](const NodeView& each) { return each.name == name; });
    std::erase_if(cloud.instances, [&](const InstanceView& each) { return each.name == name; });
  }
  std::string deadNodesCondition() const {
    const api::Condition* found = api::findCondition(resource.status.conditions, "DeadNodes");
    return found == nullptr ? "" : found->message;
  }
};

TEST_F(AbandonedNodes, AVmIsDeletedFromUnderItsJobOnceItsNodeHasBeenDownForTheTimeout) {
  addDownNode("n");
  allocate("job", 4, {"n"}, Stage::Running);
  step();
  EXPECT_THAT(deletedAfter(10min - 1s), ElementsAre());
  EXPECT_THAT(deletedAfter(1s), ElementsAre("n"));
}

TEST_F(AbandonedNodes, ANodeThatRecoversStartsItsTimeAgain) {
  addDownNode("n");
  step();
  nodes[0].down = false;
  step(9min);
  nodes[0].down = true;
  step();
  EXPECT_THAT(deletedAfter(9min), ElementsAre());
}

TEST_F(AbandonedNodes, TheOneNodeOfMinNodesIsReplacedWhetherItWentDownOrNeverCame) {
  for (const bool joined : {true, false}) {
    use("machineType: a2-highgpu-4g, scaling: Operator, minNodes: 1, maxNodes: 1");
    addNode("n") = {.name = "n", .down = true};
    if (!joined) nodes.clear();
    step();
    if (!joined) {
      EXPECT_THAT(deletedAfter(20min), ElementsAre());
    }
    EXPECT_THAT(deletedAfter(10min), ElementsAre("n")) << joined;
    forget("n");
    EXPECT_TRUE(actionIn<AddNodes>(step()));
  }
}

TEST_F(AbandonedNodes, AtMostTwoVmsGoInAMinute) {
  addBusyNodes(6);
  for (const char* name : {"a", "b", "c"}) addDownNode(name);
  step();
  step(10min - 1s);
  for (const char* name : {"a", "b"}) {
    EXPECT_THAT(deletedAfter(1s), ElementsAre(name));
    forget(name);
  }
  EXPECT_THAT(deletedAfter(30s), ElementsAre());
  EXPECT_THAT(deletedAfter(30s), ElementsAre("c"));
}

TEST_F(AbandonedNodes, NoneGoesWhileManyOfThePoolOrOfTheClusterAreDown) {
  addBusyNodes(1);
  for (const char* name : {"a", "b", "c"}) addDownNode(name);
  otherNodes = 10;
  step();
  EXPECT_THAT(deletedAfter(1h), ElementsAre());
  EXPECT_THAT(deadNodesCondition(), HasSubstr("the network is the likelier cause"));

  forget("b");
  forget("c");
  otherNodesDown = 6;
  EXPECT_THAT(deletedAfter(1min), ElementsAre());
  // The last node to come back from an outage is not taken for dead.
  otherNodesDown = 0;
  EXPECT_THAT(deletedAfter(9min), ElementsAre());
  EXPECT_THAT(deletedAfter(1min), ElementsAre("a"));
}

TEST_F(AbandonedNodes, ASliceGoesWholeOnceItsHealthyHostsAreFree) {
  use("machineType: ct5lp-hightpu-4t, topology: 2x4, scaling: Operator");
  addDownNode("a");
  addBusyNodes(1);
  step();
  EXPECT_THAT(deletedAfter(10min), ElementsAre());
  nodes[1].foreignPods = false;
  EXPECT_THAT(deletedAfter(1s), ElementsAre("a", "busy0"));
}

TEST_F(AbandonedNodes, ThatAreNotTrimtabsToDeleteAreReported) {
  addDownNode("n");
  for (const char* spec :
       {"scaling: Autoscaler", "scaling: Fixed", "scaling: Operator, paused: true", "scaling: Operator"}) {
    use(std::string("machineType: a2-highgpu-4g, ") + spec);
    nodes[0].keep = std::string(spec) == "scaling: Operator";
    step();
    EXPECT_THAT(deletedAfter(10min), ElementsAre()) << spec;
    EXPECT_EQ(resource.status.deadNodes, 1);
    EXPECT_THAT(deadNodesCondition(), HasSubstr("1 node has not been Ready for 10m"));
  }
}

TEST_F(AbandonedNodes, ADeletedPoolStaysUntilItHasEmptiedWhateverItsMinNodes) {
  use("machineType: a2-highgpu-4g, scaling: Operator, minNodes: 1, idleTimeout: 1h");
  addNode("n");
  step();
  EXPECT_THAT(resource.meta.finalizers, ElementsAre(api::kNodesFinalizer));

  resource.meta.deleted = now;
  pool = resolvePool(resource);
  EXPECT_EQ(fitOfOneChip().why, "the pool is being deleted");
  EXPECT_TRUE(actionIn<CordonNodes>(step()));
  nodes[0].retiring = true;
  EXPECT_TRUE(actionIn<RemoveNodes>(step(Tuning().cordonSettle)));
  nodes.clear();
  step();
  EXPECT_THAT(resource.meta.finalizers, ElementsAre(api::kNodesFinalizer));
  cloud = {.error = "HTTP 503"};
  step();
  EXPECT_THAT(resource.meta.finalizers, ElementsAre(api::kNodesFinalizer));
  cloud.error.clear();
  EXPECT_FALSE(actionIn<AddNodes>(step()));
  EXPECT_THAT(resource.meta.finalizers, ElementsAre());
}

TEST_F(AbandonedNodes, AJobThatKeepsFailingItsDryRunKeepsNoNode) {
  addNode("n");
  step();
  for (int minute = 0; minute < 2; ++minute) {
    allocate("refused", 1, {}, Stage::Checking);
    EXPECT_FALSE(actionIn<CordonNodes>(step(1min)));
    allocations.clear();
  }
  EXPECT_TRUE(actionIn<CordonNodes>(step()));
}

TEST_F(AbandonedNodes, ANodeUnderPressureIsNotWaitedFor) {
  addNode("n") = {.name = "n", .zone = "a", .underPressure = true};
  allocate("evicted", 4);
  EXPECT_TRUE(actionIn<AddNodes>(step()));
}

TEST_F(AbandonedNodes, AHugeGangGetsItsPlaceholdersInBatchesThatCanStop) {
  use("machineType: g2-standard-8");
  allocate("typo", 4096);
  EXPECT_EQ(actionIn<SetPlaceholders>(step())->create.size(), 64);
  for (const NewPlaceholder& pod : actionIn<SetPlaceholders>(last)->create)
    placeholders.push_back({pod.name});
  EXPECT_THAT(actionIn<SetPlaceholders>(step())->create.front().name, testing::EndsWith("-64"));
  allocations.clear();
  EXPECT_THAT(actionIn<SetPlaceholders>(step())->create, ElementsAre());
  EXPECT_EQ(actionIn<SetPlaceholders>(last)->remove.size(), 64);
}

}  // namespace
}  // namespace trimtab::core
