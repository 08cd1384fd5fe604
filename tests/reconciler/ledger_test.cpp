// The ledger against the bill. A node costs a dollar per minute.
#include <random>

#include "tests/reconciler/books_fixture.h"

namespace trimtab::core {
namespace {

using api::Use;

const std::string kNode = "machineType: a2-highgpu-4g, nodeHourlyUSD: 60";
const std::string kFixed = kNode + ", scaling: Fixed";
const std::string kLong = "work: {steps: 3600000, expectedRuntime: 1000h}, checkpoint: {path: /c}, ";

class Ledger : public BooksTest {
 protected:
  // The books are up to date after this, and the result is in minutes.
  double settle(Time since) {
    pass(2min);
    return inSeconds(api::parseLedgerHead(files.at("ledger").text).value().time - since) / 60;
  }
  Time startWithNodes(int count, const std::string& spec = kFixed) {
    addPool("p", spec);
    pass(20s);
    for (int node = 0; node < count; ++node) addNode("p");
    pass(10s);
    return now;
  }
};

TEST_F(Ledger, GivesEachChipToAJobToAnotherPodOrToIdleTimeAndOutlivesTheJob) {
  reconciler.apply(Changed<Namespace>{{"team", {{"team", "of-the-namespace"}}}});
  const Time start = startWithNodes(2);
  submit("a", kLong + "gpu: {chips: 4}, model: {name: m}");
  label("a", {{"team", "vision"}, {"other", "x"}});
  submit("b", kLong + "gpu: {chips: 1}");
  pass(10s);
  const Pod foreign{
      .ns = "x", .view = {.name = "lab", .node = status("b").live()->nodeNames.at(0)}, .chips = 2};
  reconciler.apply(Changed<WatchedPod>{summarize(foreign)});
  pass(1h);
  const double spentByA = status("a").cost.meter.at(now + 10s).usd();
  remove("a");
  const double minutes = settle(start);

  EXPECT_NEAR(total(), 2 * minutes, 1e-3);
  EXPECT_NEAR(entered([](api::Day, const api::LedgerKey& key) {
                return key.labels == Labels{{"team", "vision"}} && key.model == "m" &&
                       key.capacity == "OnDemand";
              }),
              spentByA, 1e-3);
  EXPECT_NEAR(entered([](api::Day, const api::LedgerKey& key) {
                return valueOf(key.labels, "team") == "of-the-namespace";
              }),
              minutes / 4, 0.1);
  EXPECT_NEAR(entered(Use::OtherPods), minutes / 2, 0.2);
}

TEST_F(Ledger, CountsEachDollarOnceAcrossCrashesFailedWritesAndMidnights) {
  const Time start = startWithNodes(2);
  submit("job", kLong + "gpu: {chips: 4}");
  std::mt19937 draw(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 100; ++round) {
    filesBeforeFailure = static_cast<int>(draw() % 4) - 2;
    pass(10s * (1 + draw() % 30));
    if (draw() % 2 == 0) restart(1min * (draw() % 2 == 0 ? 1 : draw() % 2000));
  }
  filesBeforeFailure = -1;
  const double minutes = settle(start);
  ASSERT_GT(minutes, 3 * 24 * 60);
  EXPECT_NEAR(total(), 2 * minutes, 1e-2);
  EXPECT_NEAR(entered(Use::Job), minutes - inSeconds(status("job").attempts.at(0).startTime - start) / 60,
              1e-2);
  const api::Day whole = api::dayOf(start) + std::chrono::days(2);
  for (const Use use : {Use::Job, Use::Idle})
    EXPECT_NEAR(
        entered([&](api::Day day, const api::LedgerKey& key) { return day == whole && key.use == use; }),
        24 * 60, 1e-2);
}

TEST_F(Ledger, ThatCannotBeWrittenHoldsUpNoJobAndCatchesUp) {
  const Time start = startWithNodes(1);
  filesBeforeFailure = 0;
  submit("job", kLong + "gpu: {chips: 4}");
  pass(20min);
  EXPECT_EQ(runsOn("job"), "p");
  EXPECT_GT(reconciler.bookkeeper().failedWrites(), 5);
  EXPECT_EQ(entered(Use::Job), 0);
  filesBeforeFailure = -1;
  const double minutes = settle(start);
  EXPECT_NEAR(entered(Use::Job), minutes, 0.5);
  EXPECT_EQ(reconciler.bookkeeper().failedWrites(), 0);
}

TEST_F(Ledger, HasANodeThatCameWhileNoOperatorRanWithItsBoot) {
  const Time start = startWithNodes(0, kNode);
  restart(3h, [&] {
    now += 1h;
    addNode("p");
  });
  const double minutes = settle(start);
  EXPECT_NEAR(total(), minutes - 60 + 4, 0.1);
}

TEST_F(Ledger, EndsAJobThatWasDeletedWhileNoOperatorRanAtItsPodsEndAndItsNodeSoonAfter) {
  startWithNodes(1, kNode);
  submit("job", kLong + "gpu: {chips: 4}");
  pass(10min);
  const double before = status("job").cost.meter.at(now).usd();
  restart(10h, [&] {
    deletedMeanwhile = {"job"};
    PodView& pod = pods.at("job-1-0").view;
    pod.exitTime = now + 1h;
    pod.ended = true;
    nodes.clear();
  });
  settle(now);
  EXPECT_NEAR(entered(Use::Job), before + 60, 0.1);
  // The node booted for 4 minutes, and the autoscaler removes one after 10.
  EXPECT_NEAR(entered(Use::Idle), 4 + 10, 0.5);
}

TEST_F(Ledger, TellsApartTheNodesThatWentOrCameBackWhileNoOperatorRan) {
  const Time start = startWithNodes(2, kNode + ", capacity: Spot");
  for (const char* name : {"done", "preempted"}) submit(name, kLong + "gpu: {chips: 4}");
  pass(10min);
  const Time down = now;
  restart(10h, [&] {
    PodView& done = pods.at("done-1-0").view;
    PodView& preempted = pods.at("preempted-1-0").view;
    done.ended = done.exited = preempted.ended = preempted.exited = preempted.failed = true;
    done.exitCode = 0;
    preempted.exitCode = 137;
    preempted.disruption = "TerminationByKubelet";
    done.exitTime = down + 8h;
    preempted.exitTime = down + 1h;
    nodes.erase(done.node);
    nodes.at(preempted.node).view.created = down + 3h;
  });
  const double minutes = settle(start);
  const double untilDown = inSeconds(down - start) / 60;
  // Each boot takes 4 minutes, and the autoscaler removes a node after 10.
  EXPECT_NEAR(total(), (4 + untilDown + 8 * 60 + 10) + (4 + minutes - 2 * 60 + 4), 0.2);
}

TEST_F(Ledger, CountsTheBootOfAPreemptedVmsReplacementThatTheAutoscalerRemovedUnseen) {
  const Time start = startWithNodes(1, kNode + ", capacity: Spot");
  submit("job", kLong + "gpu: {chips: 4}");
  pass(10min);
  const Time down = now;
  restart(10h, [&] {
    PodView& pod = pods.at("job-1-0").view;
    pod.ended = pod.exited = pod.failed = true;
    pod.exitCode = 137;
    pod.disruption = "TerminationByKubelet";
    pod.exitTime = down + 1h;
    nodes.clear();
  });
  settle(start);
  EXPECT_NEAR(total(), 4 + inSeconds(down - start) / 60 + 60 + 4 + 10, 0.2);
}

TEST_F(Ledger, CountsNothingTwiceWhenAPoolIsDeletedUnderItsJob) {
  const Time start = startWithNodes(1);
  submit("job", kLong + "gpu: {chips: 4}");
  pass(10min);
  restart(1h);
  reconciler.apply(Listed<PoolPointer>{});
  settle(start);
  EXPECT_LT(entered(Use::Idle), 0.5);
}

TEST_F(Ledger, CountsAnAutoscaledNodeFromItsScaleUp) {
  startWithNodes(0, kNode);
  submit("job", kLong + "gpu: {chips: 4}");
  pass(1min);
  const auto& [name, pod] = *pods.begin();
  reconciler.apply(Changed<AutoscalerEvent>{{"own/" + name + ".1", pod.uid, "TriggeredScaleUp", "", now}});
  const Time asked = now;
  pass(7min);
  addNode("p");
  const double minutes = settle(asked);
  EXPECT_NEAR(total(), minutes, 0.05);
  EXPECT_NEAR(entered(Use::Idle), 7, 0.5);
}

TEST_F(Ledger, HasAReservationThatHasNoNodesFromItsStartToItsEnd) {
  addPool("p", kNode +
                   ", capacity: Reserved, maxNodes: 3, reservation: {startTime: '2027-01-04T12:30:00Z', "
                   "endTime: '2027-01-04T13:30:00Z'}");
  pass(1h);
  restart(2h);
  pass(1min);
  EXPECT_NEAR(entered(Use::UnusedReservation), 3 * 60, 0.6);
  EXPECT_EQ(total(), entered(Use::UnusedReservation));
}

TEST(LedgerPage, KeepsItsTotalAndItsSizeWhateverItIsGiven) {
  api::LedgerPage page;
  for (int job = 0; job < 50'000; ++job) {
    const std::string name = std::to_string(job) + std::string(55, 'x');
    page.add({.ns = name, .model = name + "\1\1\1", .pool = "p", .labels = {{"team", name}}},
             {Money::fromUsd(1)});
  }
  const api::LedgerFile file = api::fileOf(api::Day{}, page);
  EXPECT_LT(file.text.size(), 130U << 10U);
  const api::LedgerPage read = api::parseLedgerDay(file.text).value().second;
  Money sum;
  for (const auto& [key, amounts] : read.rows()) sum += amounts.cost;
  EXPECT_EQ(sum, Money::fromUsd(50'000));
  EXPECT_EQ(read.rows(), page.rows());
  for (const char* broken :
       {"", "{}", R"({"format":1,"names":[],"date":"2027-01-01","rows":[[[9],1,1,1]]})", R"({"format":2})"})
    EXPECT_FALSE(api::parseLedgerDay(broken)) << broken;
}

}  // namespace
}  // namespace trimtab::core
