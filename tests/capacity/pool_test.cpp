#include "core/capacity/pool_scaling.h"
#include "tests/capacity/pool_fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Names zonesAskedFor(const PoolDecision& decision) {
  Names zones;
  for (const NewPlaceholder& pod : actionIn<SetPlaceholders>(decision)->create) zones.push_back(pod.zone);
  return zones;
}

TEST_F(PoolTest, SmallJobsShareTheFullestNode) {
  addNode("empty");
  addNode("half").foreignChips = 2;
  allocate("first", 2);
  allocate("second", 1);
  EXPECT_THAT(snapshot().grantedTo("first"), ElementsAre("half"));
  EXPECT_THAT(snapshot().grantedTo("second"), ElementsAre("empty"));
}

TEST_F(PoolTest, PromisedNodesAreSharedAndCountAgainstTheLimit) {
  allocate("big", 12);
  allocate("small", 2);
  allocate("tiny", 2);
  EXPECT_EQ(snapshot().shortfall().count(), 4);
  EXPECT_THAT(fitOfOneChip().why, HasSubstr("maxNodes is 4"));
}

TEST_F(PoolTest, AWaitingGangKeepsTheNodesItHasGathered) {
  addNode("n1");
  allocate("gang", 8);
  allocate("later", 1);
  EXPECT_TRUE(snapshot().grantedTo("later").empty());
  EXPECT_TRUE(removedAfterTimeout().empty());
}

TEST_F(PoolTest, AGangIsKeptInOneZone) {
  addNode("n1", "a").foreignChips = 1;
  addNode("n2", "b");
  allocate("gang", 8);
  EXPECT_EQ(*actionIn<AddNodes>(step()), (AddNodes{"b", 2}));
}

TEST_F(PoolTest, GrowsInTheZoneOfAJobsVolume) {
  pool.zones = {"a", "b"};
  addNode("n1", "a").labels = std::make_shared<Labels>(Labels{{"topology.gke.io/zone", "a"}});
  allocate("job", 4);
  allocations.back().demand.nodeRules = {{"the disk", {{.matchLabels = {{"topology.gke.io/zone", "b"}}}}}};
  EXPECT_EQ(*actionIn<AddNodes>(step()), (AddNodes{"b", 1}));
}

TEST_F(PoolTest, DoesNotWaitForANodeThatItsHostIsStopping) {
  addNode("n1").ready = false;
  allocate("job", 4);
  EXPECT_EQ(actionIn<AddNodes>(step()), nullptr);
  nodes.front().maintenanceAt = Time{};
  const auto* added = actionIn<AddNodes>(step());
  ASSERT_NE(added, nullptr);
  EXPECT_EQ(*added, (AddNodes{"a", 2}));
}

TEST_F(PoolTest, DoesNotBillAsIdleWhatAJobPaidForBetweenTwoSteps) {
  addNode("n1");
  const HourlyRate whole = step().record.idleMeter.rate;
  const std::vector<RateChange> changes{{now - 1h, {}}, {now + 10min, {}}, {now + 50min, whole}};
  const PoolSnapshot current = snapshot();
  for (int pass = 0; pass < 2; ++pass) {
    resource.status = core::step(resource, {.snapshot = &current, .idleRates = changes}, {}, now + 1h).record;
    EXPECT_EQ(resource.status.idleMeter.settled, Money::fromUsd(4));
  }
}

TEST_F(PoolTest, BillsOnceAsIdleTheTimeUntilAJobsEndWasNoticed) {
  addNode("n1");
  const std::vector<api::Attempt> late{{.placement = planner::placementIn(pool, 8),
                                        .nodeNames = {"n1", "gone"},
                                        .endTime = now - 1h,
                                        .releaseTime = now}};
  const PoolSnapshot current = snapshot();
  for (int pass = 0; pass < 2; ++pass) {
    resource.status = core::step(resource, {.snapshot = &current, .lateReleases = late}, {}, now).record;
    EXPECT_EQ(resource.status.idleMeter.settled, Money::fromUsd(12));
  }
}

TEST_F(PoolTest, BuysNothingForAPodThatHasNotPassedItsDryRun) {
  allocate("job", 8, {}, Stage::Checking);
  EXPECT_TRUE(step().actions.empty());
}

TEST_F(PoolTest, AsksOnceForNodesThatAreOnTheirWay) {
  allocate("job", 8);
  EXPECT_EQ(*actionIn<AddNodes>(step()), (AddNodes{"a", 2}));
  EXPECT_THAT(last.events.at(0).message, HasSubstr("$24.00/h"));
  cloud.instances = {{"booting", "a"}};
  addNode("no-driver-yet").ready = false;
  EXPECT_TRUE(step(5min).actions.empty());
}

TEST_F(PoolTest, DoesNotWaitForABusyNodeThatIsUnwell) {
  addNode("unwell").ready = false;
  allocate("running", 4, {"unwell"}, Stage::Running);
  allocate("job", 4);
  EXPECT_EQ(actionIn<AddNodes>(step())->total, 2);
}

TEST_F(PoolTest, LearnsHowLongNodesTakeToBoot) {
  allocate("job", 4);
  step();
  addNode("n1");
  EXPECT_EQ(step(150s).record.history.bootSeconds, 150);
}

TEST_F(PoolTest, HoldsATargetsNodesUntilItsAttemptHasThem) {
  addNode("n1");
  allocate("job", 4, {"n1"});
  EXPECT_EQ(*actionIn<HoldNodes>(step()), (HoldNodes{{"n1"}, true}));
  nodes[0].held = true;
  allocations[0].stage = Stage::Running;
  EXPECT_EQ(*actionIn<HoldNodes>(step()), (HoldNodes{{"n1"}, false}));
}

TEST_F(PoolTest, KeepsAnAutoscalerFromRemovingAReservedNode) {
  use("machineType: a2-highgpu-4g");
  addNode("n1");
  allocate("job", 4, {"n1"});
  const HoldNodes shield{.names = {"n1"}, .held = true, .shielded = true};
  EXPECT_EQ(*actionIn<HoldNodes>(step()), shield);
  nodes[0].held = true;
  EXPECT_EQ(*actionIn<HoldNodes>(step()), shield);
  nodes[0].shielded = true;
  EXPECT_FALSE(actionIn<HoldNodes>(step()));
  nodes[0].shielded = false;
  nodes[0].keep = true;
  EXPECT_FALSE(actionIn<HoldNodes>(step()));
}

TEST_F(PoolTest, LetsAnAutoscalerRemoveANodeThatIsHeldOnlyForItsMaintenance) {
  use("machineType: a2-highgpu-4g");
  addNode("n1").maintenanceAt = now + 10min;
  allocate("job", 4);
  EXPECT_EQ(*actionIn<HoldNodes>(step()), (HoldNodes{.names = {"n1"}, .held = true, .shielded = false}));
}

TEST_F(PoolTest, LetsANodeBeScaledDownAgainThoughSomeoneRemovedItsTaint) {
  addNode("n1");
  nodes[0].shielded = true;
  EXPECT_EQ(*actionIn<HoldNodes>(step()), (HoldNodes{{"n1"}, false}));
}

TEST_F(PoolTest, HoldsANodeAgainIfItsTaintMayBeOneThatWasLifted) {
  addNode("n1");
  allocate("job", 4, {"n1"});
  nodes[0].held = true;
  EXPECT_FALSE(actionIn<HoldNodes>(step()));
  nodes[0].released = true;
  EXPECT_EQ(*actionIn<HoldNodes>(step()), (HoldNodes{{"n1"}, true}));
}

TEST_F(PoolTest, BacksOffLongerAfterEachStockoutAndTriesAnotherZone) {
  allocate("job", 4);
  cloud.instances = {{"n1", "a", false, "ZONE_RESOURCE_POOL_EXHAUSTED"}};
  EXPECT_THAT(actionIn<RemoveNodes>(step())->names, ElementsAre("n1"));
  EXPECT_EQ(resource.status.backoff->until, now + 1min);
  cloud.instances.clear();
  EXPECT_FALSE(actionIn<AddNodes>(step(59s)));
  EXPECT_EQ(actionIn<AddNodes>(step(1s))->zone, "b");
  cloud.refusal = "QUOTA_EXCEEDED";
  step();
  EXPECT_EQ(resource.status.backoff->until, now + 2min + 1s);  // with the second that the refusal took
}

TEST_F(PoolTest, BacksOffWhenNodesDoNotComeInTime) {
  allocate("job", 4);
  EXPECT_THAT(step(11min).record.backoff->message, HasSubstr("cloud.google.com/gke-nodepool=p"));
}

TEST_F(PoolTest, RemovesOnlyNodesThatNobodyUsesOrHasClaimed) {
  for (const char* name : {"idle", "running", "starting"}) addNode(name);
  addNode("foreign").foreignPods = true;
  addNode("annotated").keep = true;
  allocate("a", 1, {"running"}, Stage::Running);
  allocate("b", 1, {"starting"}, Stage::Starting);
  EXPECT_THAT(removedAfterTimeout(), ElementsAre("idle"));
}

TEST_F(PoolTest, KeepsTheRestOfABrokenReservationUntilItsJobGivesItUp) {
  addNode("n1");
  resource.status.backoff = api::Backoff{now + 1h, 1, "no stock"};
  allocate("gang", 8, {"n1", "lost"});
  EXPECT_TRUE(removedAfterTimeout().empty());
  allocations.clear();
  EXPECT_THAT(removedAfterTimeout(), ElementsAre("n1"));
}

TEST_F(PoolTest, WaitsOutTheIdleTimeoutAndBillsIt) {
  addNode("n1");
  step();
  EXPECT_TRUE(step(119s).actions.empty());
  EXPECT_EQ(last.wakeAt, now + 1s);
  EXPECT_NEAR(resource.status.idleMeter.at(now + 1s).usd(), 0.4, 1e-6);
}

TEST_F(PoolTest, CountsIdleTimeFromAUseThatCameDuringACloudOutage) {
  for (const char* name : {"ours", "theirs", "unused"}) addNode(name);
  step();
  cloud.error = "HTTP 503";
  allocate("job", 4, {"ours"}, Stage::Running);
  nodes[1].foreignPods = true;
  step(1h);
  cloud.error.clear();
  allocations.clear();
  nodes[1].foreignPods = false;
  EXPECT_THAT(step().actions, ElementsAre(CordonNodes{{"unused"}, true}));
}

TEST_F(PoolTest, LiftsTheCordonIfAPodLandsInTime) {
  addNode("n1");
  ASSERT_THAT(removedAfterTimeout(), ElementsAre("n1"));
  nodes[0].foreignPods = true;
  EXPECT_THAT(step().actions, ElementsAre(CordonNodes{{"n1"}, false}));
}

TEST_F(PoolTest, KeepsAndGrowsToMinNodes) {
  use("machineType: a2-highgpu-4g, scaling: Operator, minNodes: 2");
  EXPECT_EQ(actionIn<AddNodes>(step())->total, 2);
  for (const char* name : {"n1", "n2", "n3"}) addNode(name);
  EXPECT_EQ(removedAfterTimeout().size(), 1);
}

TEST_F(PoolTest, ASliceComesAndGoesWhole) {
  use("machineType: ct6e-standard-4t, topology: 2x4, scaling: Operator");
  allocate("job", 8);
  EXPECT_EQ(actionIn<AddNodes>(step())->total, 2);
  allocations.clear();
  addNode("n1").foreignPods = true;
  addNode("n2");
  EXPECT_TRUE(removedAfterTimeout().empty());
  nodes[0].foreignPods = false;
  EXPECT_THAT(removedAfterTimeout(), ElementsAre("n1", "n2"));
}

TEST_F(PoolTest, IsLeftAloneWhenAutoscaledUnreachableBusyOrPaused) {
  addNode("n1");
  for (const CloudView& view :
       {CloudView{.autoscaled = true}, CloudView{.error = "HTTP 503"}, CloudView{.busy = true}}) {
    cloud.autoscaled = view.autoscaled;
    cloud.error = view.error;
    cloud.busy = view.busy;
    EXPECT_TRUE(removedAfterTimeout().empty());
  }
  cloud.busy = false;
  use("machineType: a2-highgpu-4g, scaling: Operator, paused: true");
  EXPECT_TRUE(removedAfterTimeout().empty());
  EXPECT_EQ(fitOfOneChip().why, "the pool is paused");
}

TEST_F(PoolTest, SteersAnAutoscalerByPlaceholdersAlone) {
  use("machineType: a2-highgpu-4g");
  addNode("n1");
  allocate("job", 12);
  EXPECT_THAT(zonesAskedFor(step()), ElementsAre("a", "a", "a"));
  EXPECT_EQ(last.actions.size(), 1);
}

TEST_F(PoolTest, KeepsThePlaceholdersThatStillWaitAndRemovesTheRest) {
  use("machineType: a2-highgpu-4g");
  allocate("job", 4);
  placeholders = {{.name = "bound", .bound = true}, {.name = "spent", .spent = true}, {.name = "waiting"}};
  const auto* changes = actionIn<SetPlaceholders>(step());
  EXPECT_THAT(changes->remove, testing::UnorderedElementsAre(placeholders[0], placeholders[1]));
  EXPECT_TRUE(changes->create.empty());
}

TEST_F(PoolTest, LetsACordonSettleAndCapsRemovalsAMinute) {
  for (int index = 0; index < 25; ++index) addNode("n" + std::to_string(index));
  step();
  const Names cordoned = actionIn<CordonNodes>(step(pool.spec.idleTimeout))->names;
  for (NodeView& node : nodes) node.retiring = std::ranges::count(cordoned, node.name) > 0;
  EXPECT_FALSE(actionIn<RemoveNodes>(step(1s)));
  EXPECT_EQ(actionIn<RemoveNodes>(step(1s))->names.size(), 20);
  nodes.erase(nodes.begin(), nodes.begin() + 20);
  cloud.instances.erase(cloud.instances.begin(), cloud.instances.begin() + 20);
  EXPECT_TRUE(step(57s).actions.empty());
  EXPECT_EQ(actionIn<CordonNodes>(step(1s))->names.size(), 5);
}

TEST_F(PoolTest, ALateCordonDelaysOnlyItsOwnNode) {
  for (const char* name : {"n1", "n2"}) addNode(name);
  cordonedAt["n2"] = now + pool.spec.idleTimeout + 2s;
  EXPECT_THAT(removedAfterTimeout(), ElementsAre("n1"));
}

TEST_F(PoolTest, ALateCordonDelaysItsWholeSlice) {
  use("machineType: ct6e-standard-4t, topology: 2x4, scaling: Operator");
  for (const char* name : {"n1", "n2"}) addNode(name);
  cordonedAt["n2"] = now + pool.spec.idleTimeout + 2s;
  EXPECT_TRUE(removedAfterTimeout().empty());
  EXPECT_THAT(actionIn<RemoveNodes>(step())->names, ElementsAre("n1", "n2"));
}

TEST_F(PoolTest, KeepsANodeThatTurnsOutToBeInUseAndWithItItsWholeSlice) {
  const RemoveNodes both{{"n1", "n2"}};
  EXPECT_THAT(recheckRemoval(pool, both, {"n1"}).remove, ElementsAre("n2"));
  EXPECT_THAT(recheckRemoval(pool, both, {"n1"}).uncordon, ElementsAre("n1"));
  use("machineType: ct6e-standard-4t, topology: 2x4, scaling: Operator");
  EXPECT_EQ(recheckRemoval(pool, both, {"n1"}).uncordon, both.names);
  EXPECT_EQ(recheckRemoval(pool, both, {}).remove, both.names);
}

TEST_F(PoolTest, CallsOffWhatItsLastProviderBeganWhenItsScalingChanges) {
  use("machineType: a2-highgpu-4g, scaling: Fixed");
  addNode("n1").retiring = true;
  placeholders = {{.name = "waiting"}};
  allocate("job", 4);
  EXPECT_THAT(step().actions, ElementsAre(CordonNodes{{"n1"}, false}, SetPlaceholders{placeholders}));
}

TEST_F(PoolTest, NamesTheRealCauseWhenItCannotTakeAJob) {
  using planner::RejectReason;
  EXPECT_EQ(fitOfOneChip().rejectReason, RejectReason::None);
  allocate("big", 16);
  EXPECT_EQ(fitOfOneChip().rejectReason, RejectReason::Busy);
  resource.status.backoff = api::Backoff{now + 1min, 1, "no stock"};
  EXPECT_EQ(fitOfOneChip().rejectReason, RejectReason::Stockout);
  pool.spec.paused = true;
  EXPECT_EQ(fitOfOneChip().rejectReason, RejectReason::Paused);
}

TEST_F(PoolTest, KeepsAnInstanceWhoseNodeIsNotItsOwn) {
  cloud.instances = {{.name = "theirs", .zone = "a", .elsewhere = true}};
  EXPECT_TRUE(removedAfterTimeout().empty());
}

TEST_F(PoolTest, PinsPlaceholdersToOneZoneAndTriesTheNextWhenTheAutoscalerFails) {
  use("machineType: a2-highgpu-4g, zones: [a, b]");
  allocate("gang", 8);
  EXPECT_THAT(zonesAskedFor(step()), ElementsAre("a", "a"));
  refusal = "GCE out of resources";
  EXPECT_THAT(step().record.backoff->message, HasSubstr(refusal));
  refusal.clear();
  EXPECT_THAT(zonesAskedFor(step(2min)), ElementsAre("b", "b"));
}

TEST_F(PoolTest, PassesOverNodesWithATaintOrMaintenanceSoon) {
  addNode("tainted").taints = {{"broken", "", "NoSchedule"}};
  addNode("soon").maintenanceAt = now + 30min;
  addNode("wait-a-week").maintenanceAt = now + 168h;
  allocate("job", 4);
  EXPECT_THAT(snapshot().grantedTo("job"), ElementsAre("wait-a-week"));
  nodes.resize(1);
  EXPECT_THAT(objectionTo(snapshot(), {}).value(), HasSubstr("spec.tolerations"));
  EXPECT_FALSE(objectionTo(snapshot(), {.tolerations = {{"broken", "Exists"}}}));
}

TEST_F(PoolTest, ANodeIsVacatedOnlyTowardsFullerOnesAndOnlyIfAllItsJobsCanGo) {
  for (const char* node : {"n1", "n2"}) {
    addNode(node);
    allocate(std::string("on-") + node, 1, {node}, Stage::Running);
    allocations.back().movable = true;
  }
  EXPECT_FALSE(vacancy("n1"));
  EXPECT_EQ(vacancy("n2")->chipsToMove, 1);
  allocate("rooted", 1, {"n2"}, Stage::Running);
  EXPECT_FALSE(vacancy("n2"));

  allocate("on-n1", 1);
  allocations.back().vacates = "n1";
  EXPECT_THAT(snapshot().grantedTo("on-n1"), ElementsAre("n2"));
  nodes[1].foreignChips = 2;
  EXPECT_TRUE(snapshot().grantedTo("on-n1").empty());
  EXPECT_EQ(snapshot().shortfall().count(), 0);
}

TEST_F(PoolTest, IsPricedAsSpotUnderEitherLabelWhateverItsSpecSays) {
  const HourlyRate spot =
      resolvePool(test::pool("p", "machineType: g2-standard-8, capacity: Spot")).price->node;
  for (const char* label : {api::kSpotLabel, api::kPreemptibleLabel}) {
    use("machineType: g2-standard-8");
    nodes = {{.name = "n", .ready = true, .labels = std::make_shared<Labels>(Labels{{label, "true"}})}};
    step();
    pool = resolvePool(resource);
    EXPECT_EQ(step().record.nodeHourly, spot);
    EXPECT_TRUE(pool.selector.contains(label) &&
                api::conditionHolds(resource.status.conditions, "CapacityDiffers"));
  }
}

TEST_F(PoolTest, TakesTheBillingCatalogsPriceLessItsDiscountAndKeepsItThroughARestart) {
  use("machineType: g2-standard-8, region: europe-west9, discountPercent: 50");
  const auto priceWith = [&](const planner::SkuPrices* prices) {
    const PoolSnapshot current = snapshot();
    resource.status = core::step(resource, {.snapshot = &current, .skuPrices = prices}, {}, now).record;
    pool = resolvePool(resource);
    return pool.rateFor(1).usd();
  };
  const planner::SkuPrices unread;
  planner::SkuPrices prices{
      {{{"europe-west9", "Nvidia L4 GPU"}, 0.6}, {{"europe-west9", "G2 Instance Core"}, 0.03}}, "2027-01-15"};
  EXPECT_EQ(priceWith(&prices), 0);
  prices.usd[{"europe-west9", "G2 Instance Ram"}] = 0.005;
  EXPECT_EQ(priceWith(&prices), 0.5);
  EXPECT_EQ(priceWith(&unread), 0.5);
  EXPECT_EQ(resource.status.priceSource, "Cloud Billing Catalog, 2027-01-15, less 50%");
  EXPECT_EQ(resource.status.priceDate, "2027-01-15");
  EXPECT_EQ(priceWith(nullptr), 0);
}

}  // namespace
}  // namespace trimtab::core
