// The Snapshot outlasts most edits of a pool, and must then say what a new one would.
#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

class PoolEdit : public ReconcilerTest {
 protected:
  void SetUp() override {
    ReconcilerTest::SetUp();
    submit("a", "gpu: {chips: 1}");
    settle();
    showPod("a");
    settle();
  }

  void apply(const std::string& name, const std::string& spec, bool deleted = false) {
    auto pool = test::pool(name, "scaling: Fixed, nodeHourlyUSD: 1, " + spec);
    pool.meta.resourceVersion = std::to_string(++version);
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool), deleted});
  }

  void showNode(const std::string& name, const std::string& label, int chips) {
    reconciler.apply(Changed<Node>{
        {{.name = name, .ready = true}, std::make_shared<Labels>(Labels{{"pool", label}}), chips, true}});
  }

  const PoolSnapshot& pool(const std::string& name) { return reconciler.snapshot().pools().at(name); }

  int version = 0;
};

TEST_F(PoolEdit, HandsNodesOverWhenTwoPoolsSwapSelectors) {
  apply("q", "machineType: g2-standard-8, nodeSelector: {pool: q}");
  showNode("n3", "q", 1);
  settle();
  apply("p", "machineType: g2-standard-8, nodeSelector: {pool: q}");
  apply("q", "machineType: g2-standard-8, nodeSelector: {pool: p}");
  settle();
  ASSERT_EQ(pool("p").nodes().size(), 1);
  EXPECT_EQ(pool("p").nodes().front().name, "n3");
  EXPECT_EQ(pool("q").nodes().size(), 2);
}

TEST_F(PoolEdit, CountsChipsAgainWhenTheMachineTypeIsCorrected) {
  for (const char* node : {"n1", "n2"}) showNode(node, "p", 2);
  settle();
  ASSERT_EQ(pool("p").spareChips(), 1);
  apply("p", "machineType: g2-standard-24, nodeSelector: {pool: p}");
  settle();
  EXPECT_EQ(pool("p").spareChips(), 3);
}

TEST_F(PoolEdit, KeepsTheAttemptsOfAPoolThatGoesAndComesBackBetweenPasses) {
  for (const bool deleted : {true, false})
    apply("p", "machineType: g2-standard-8, nodeSelector: {pool: p}", deleted);
  settle();
  EXPECT_EQ(pool("p").busyChips(), 1);
  EXPECT_EQ(pool("p").spareChips(), 1);
}

TEST_F(PoolEdit, StartsAWaitingJobWhenItsPoolIsResumed) {
  apply("p", "machineType: g2-standard-8, nodeSelector: {pool: p}, paused: true");
  submit("b", "gpu: {chips: 1}");
  settle();
  ASSERT_EQ(status("b").live(), nullptr);
  apply("p", "machineType: g2-standard-8, nodeSelector: {pool: p}");
  settle();
  EXPECT_NE(status("b").live(), nullptr);
}

}  // namespace
}  // namespace trimtab::core
