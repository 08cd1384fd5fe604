// The Reconciler as a driver sees it. tests/invariants drives it through whole lives and faults.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "core/capacity/providers.h"
#include "tests/reconciler/fixture.h"

namespace trimtab::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(ReconcilerTest, ForgetsAPodThatANewListLacksAndGivesItsChipsToAWaitingJob) {
  reconciler.apply(
      Changed<WatchedPod>{summarize({.ns = "other", .view = {.name = "theirs", .node = "n1"}, .chips = 1})});
  submit("job");
  settle();
  EXPECT_TRUE(status("job").queued);

  reconciler.apply(Listed<WatchedPod>{});
  settle();
  ASSERT_NE(status("job").live(), nullptr);
  EXPECT_THAT(status("job").live()->nodeNames, ElementsAre("n1", "n2"));
}

TEST_F(ReconcilerTest, NeverPromisesTheSameChipsToTwoJobsOfOneTick) {
  submit("first");
  submit("second");
  settle();
  EXPECT_NE(status("first").live(), nullptr);
  EXPECT_TRUE(status("second").queued);
}

TEST_F(ReconcilerTest, FreesADeletedJobsChipsOnlyOnceItsPodsHaveEnded) {
  submit("deleted");
  settle();
  Pod pod{.ns = "team",
          .view = {.name = "pod", .attempt = 1, .node = "n1", .hasFinalizer = true},
          .jobUid = "deleted",
          .jobLabel = "deleted",
          .chips = 1};
  reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  submit("next");
  submit("deleted", "gpu: {chips: 2}", true);
  settle();
  EXPECT_THAT(cleaned, ElementsAre("pod"));
  EXPECT_EQ(status("next").live(), nullptr);

  pod.view.ended = true;
  reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  settle();
  EXPECT_NE(status("next").live(), nullptr);
}

TEST_F(ReconcilerTest, StopsThePodsThatADeletionOrphanedAndNoOneElses) {
  const std::string own = api::batchJobName({.name = "gone", .uid = "gone"}, 1) + "-0-abcde";
  for (const std::string& name : {own, std::string("copied-labels")})
    reconciler.apply(Changed<WatchedPod>{
        summarize({.ns = "team", .view = {.name = name, .attempt = 1, .node = "n1"}, .jobUid = "gone"})});
  settle();
  EXPECT_THAT(stopped, ElementsAre());
  now += 15s;
  settle();
  EXPECT_THAT(stopped, ElementsAre(own));
}

TEST_F(ReconcilerTest, LearnsAPoolsPreemptionRateFromRealPreemptionsAlone) {
  for (const api::Cause cause :
       {api::Cause::PodRemoved, api::Cause::NodePressure, api::Cause::SpotPreempted}) {
    api::TrainingJob job = test::job("gpu: {}, suspend: true");
    job.meta.uid = job.meta.name = api::nameOf(cause);
    job.status.attempts = {{.number = 1,
                            .placement = {"p", "nvidia-l4", 1, 1},
                            .endTime = now,
                            .end = api::AttemptEnd::Preempted,
                            .cause = cause}};
    reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job)});
    reconciler.apply(PricesRead{});
    settle();
    EXPECT_EQ(reconciler.cluster().pools().at("p-uid").resource().status.history.preemptions,
              cause == api::Cause::SpotPreempted ? 1 : 0);
  }
}

class SharedNodes : public ReconcilerTest {
 protected:
  void SetUp() override {
    const auto pool = test::pool(
        "p", "machineType: a2-highgpu-4g, nodeHourlyUSD: 12, scaling: Fixed, nodeSelector: {pool: p}");
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
    for (const auto& [name, generation] : {std::pair{"n1", "3"}, {"n2", "10"}}) {
      reconciler.apply(Changed<Node>{parseNode(
          test::yaml(fmt::format("{{metadata: {{name: {}, labels: {{pool: p, generation: '{}'}}}}, status: "
                                 "{{conditions: [{{type: Ready, status: 'True'}}], "
                                 "allocatable: {{cpu: 47, memory: 300Gi, pods: 3, ephemeral-storage: 100Gi, "
                                 "example.com/nic: 1, nvidia.com/gpu: 4}}}}}}",
                                 name, generation)))});
    }
  }

  // Submits two one-GPU jobs with this pod spec, and returns the nodes that they get.
  std::string nodesOfTwo(const std::string& podSpec) {
    const std::string spec =
        "gpu: {chips: 1}, template: {metadata: {labels: {app: x}}, spec: {" + podSpec + "}}";
    std::string nodes;
    for (const char* name : {"a", "b"}) {
      submit(name, spec);
      settle();
      nodes += status(name).live() != nullptr ? status(name).live()->nodeNames.front() : "--";
    }
    for (const char* name : {"a", "b"}) submit(name, spec, true);
    return nodes;
  }
};

TEST_F(SharedNodes, TakeTwoJobsOnlyIfTheSchedulerWould) {
  const std::string trainer = "containers: [{name: t}]";
  const std::string required = "requiredDuringSchedulingIgnoredDuringExecution";
  const std::vector<std::pair<std::string, std::string>> cases{
      {trainer, "n1n1"},
      {"containers: [{name: t}, {name: s, resources: {limits: {nvidia.com/gpu: 1}}}]", "n1n1"},
      {"containers: [{name: t}, {name: s, resources: {limits: {nvidia.com/gpu: 3}}}]", "n1n2"},
      {"containers: [{name: t}, {name: s, resources: {limits: {nvidia.com/gpu: 4}}}]", "----"},
      {trainer + ", initContainers: [{name: i, resources: {limits: {nvidia.com/gpu: 2}}}]", "n1n1"},
      {trainer +
           ", initContainers: [{name: i, restartPolicy: Always, resources: {limits: {nvidia.com/gpu: 2}}}]",
       "n1n2"},
      {trainer + ", hostNetwork: true", "n1n2"},
      {"containers: [{name: t, ports: [{containerPort: 80}]}]", "n1n1"},
      {"containers: [{name: t, ports: [{containerPort: 80, hostPort: 80}]}]", "n1n2"},
      {"containers: [{name: t, resources: {limits: {ephemeral-storage: 60Gi}}}]", "n1n2"},
      {"containers: [{name: t, resources: {requests: {ephemeral-storage: 101Gi}}}]", "----"},
      {"containers: [{name: t, resources: {limits: {example.com/nic: 1}}}]", "n1n2"},
      {trainer + ", resources: {limits: {cpu: 30}}", "n1n2"},
      {trainer + ", affinity: {podAntiAffinity: {" + required +
           ": [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: x}}}]}}",
       "n1n2"},
      {trainer + ", affinity: {nodeAffinity: {" + required +
           ": {nodeSelectorTerms: [{matchExpressions: [{key: generation, operator: Gt, values: ['4']}]}]}}}",
       "n2n2"}};
  for (const auto& [podSpec, nodes] : cases) EXPECT_EQ(nodesOfTwo(podSpec), nodes) << podSpec;
}

TEST_F(SharedNodes, TakeNoMorePodsThanTheirKubeletAllows) {
  for (const char* name : {"x", "y"})
    reconciler.apply(Changed<WatchedPod>{
        summarize({.ns = "other", .view = {.name = name, .node = "n1"}, .requests = {.pods = 1}})});
  EXPECT_EQ(nodesOfTwo("containers: [{name: t}]"), "n1n2");
}

TEST_F(SharedNodes, ChargeAJobForItsSidecarsChips) {
  const std::string spec =
      "gpu: {chips: 1}, template: {spec: {containers: [{name: t}, {name: s, resources: {limits: "
      "{nvidia.com/gpu: 3}}}]}}";
  submit("priced", spec);
  submit("capped", spec + ", goal: {maxHourlyUSD: 4}");
  settle();
  EXPECT_EQ(status("priced").cost.meter.rate, HourlyRate::fromUsd(12));
  EXPECT_THAT(api::findCondition(status("capped").conditions, "Admitted")->message,
              HasSubstr("$12.00/h with the chips of its other containers"));
}

TEST_F(ReconcilerTest, RevokesAReservationThatTurnsUpAfterItsQuotaWentToAnotherJob) {
  reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 1, 0}}}});
  submit("first", "gpu: {chips: 1}");
  settle();
  api::TrainingJob late = test::job("gpu: {chips: 1}");
  late.meta = {.name = "late", .ns = "team", .uid = "late"};
  late.status.reservation = api::Reservation{.placement = status("first").live()->placement, .since = now};
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(late)});
  settle();
  EXPECT_TRUE(status("late").attempts.empty() && !status("late").reservation);
}

TEST_F(ReconcilerTest, GivesNoJobANodeThatJoinsWhileItsRemovalIsInFlight) {
  const api::AcceleratorPool pool =
      test::pool("q", "machineType: a2-highgpu-1g, scaling: Operator, idleTimeout: 1s");
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  const auto removes = [](const Batch& batch) {
    return std::holds_alternative<PoolBatch>(batch) &&
           actionIn<RemoveNodes>(std::get<PoolBatch>(batch)) != nullptr;
  };
  bool inFlight = false;
  for (int second = 0; second < 10 && !inFlight; ++second, now += 1s) {
    reconciler.apply(CloudRead{pool.meta.uid, {.at = now, .zones = {"a"}, .instances = {{"late", "a"}}}});
    for (const Batch& batch : reconciler.tick(now)) {
      inFlight = inFlight || removes(batch);
      if (!removes(batch))
        reconciler.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now);
    }
  }
  ASSERT_TRUE(inFlight);

  reconciler.apply(Changed<Node>{
      {{.name = "late", .ready = true}, std::make_shared<Labels>(resolvePool(pool).selector), 1, true}});
  submit("job", "gpu: {chips: 1, types: [nvidia-tesla-a100]}");
  settle();
  EXPECT_TRUE(status("job").reservation && status("job").attempts.empty());
}

TEST_F(ReconcilerTest, LetsACordonSettleFromWhenItsSlowCallReturns) {
  const api::AcceleratorPool pool =
      test::pool("q", "machineType: a2-highgpu-1g, scaling: Operator, idleTimeout: 1s");
  reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  Node node{{.name = "idle", .ready = true}, std::make_shared<Labels>(resolvePool(pool).selector), 1, true};
  reconciler.apply(Changed<Node>{node});
  std::optional<Time> cordoned;
  std::optional<Time> removed;
  for (int round = 0; round < 100 && !removed; ++round, now += 100ms) {
    reconciler.apply(CloudRead{pool.meta.uid, {.at = now, .zones = {"a"}, .instances = {{"idle", "a"}}}});
    for (const Batch& each : reconciler.tick(now)) {
      const auto& batch = std::get<PoolBatch>(each);
      if (actionIn<RemoveNodes>(batch) != nullptr) removed = now;
      if (actionIn<CordonNodes>(batch) != nullptr) {
        cordoned = now += 5s;
        node.view.retiring = true;
        reconciler.apply(Changed<Node>{node});
      }
      reconciler.complete(carryOut(batch), now);
    }
  }
  EXPECT_EQ(removed.value() - cordoned.value(), Tuning().cordonSettle);
}

TEST_F(ReconcilerTest, DoubtsTheNodesOfAFailedWriteUntilAWriteSucceeds) {
  submit("job");
  for (const bool stores : {false, true}) {
    for (int round = 0; round < 5; ++round, now += 10s) {
      for (const Batch& batch : reconciler.tick(now)) {
        BatchResult result = std::visit([&](const auto& each) { return carryOut(each); }, batch);
        if (!stores && result.uid == "job" && result.storedVersion) result = {"job"};
        reconciler.complete(result, now);
      }
    }
    EXPECT_EQ(status("job").live() != nullptr, stores);
    EXPECT_EQ(reconciler.cluster().isInDoubt({"local", "n1"}), !stores);
  }
}

TEST_F(ReconcilerTest, KeepsTheNodesAndQuotaThatAJobGivesUpUntilThatIsStored) {
  reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 1, 0}}}});
  submit("leaving", "gpu: {chips: 1}");
  settle();
  const api::Attempt attempt = *status("leaving").live();
  api::TrainingJob suspended = test::job("gpu: {chips: 1}, suspend: true");
  suspended.meta = {.name = "leaving", .ns = "team", .uid = "leaving"};
  suspended.meta.resourceVersion = "edited";
  suspended.status.reservation = api::Reservation{.placement = attempt.placement, .since = now};
  suspended.status.reservation->checked = true;
  suspended.status.reservation->nodeNames = attempt.nodeNames;
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(suspended)});
  const std::vector<Batch> slow = reconciler.tick(now);
  ASSERT_FALSE(status("leaving").reservation);

  submit("next", "gpu: {chips: 1}");
  settle();
  EXPECT_TRUE(reconciler.cluster().isInDoubt({"local", attempt.nodeNames.front()}));
  EXPECT_EQ(status("next").live(), nullptr);

  for (const Batch& batch : slow)
    reconciler.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now);
  settle();
  EXPECT_FALSE(reconciler.cluster().isInDoubt({"local", attempt.nodeNames.front()}));
  EXPECT_NE(status("next").live(), nullptr);
}

TEST_F(ReconcilerTest, KeepsTheQuotaOfAStartingAttemptUntilItsEndIsStored) {
  reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 1, 0}}}});
  submit("leaving", "gpu: {chips: 1}");
  settle();
  api::TrainingJob suspended = reconciler.cluster().jobs().find("leaving")->job();
  suspended.spec.suspend = true;
  suspended.meta.resourceVersion = "edited";
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(suspended)});
  const std::vector<Batch> slow = reconciler.tick(now);
  ASSERT_EQ(status("leaving").live(), nullptr);

  submit("next", "gpu: {chips: 1}");
  settle();
  EXPECT_EQ(status("next").live(), nullptr);
  for (const Batch& batch : slow)
    reconciler.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now);
  settle();
  EXPECT_NE(status("next").live(), nullptr);
}

TEST_F(ReconcilerTest, StartsAWaitingJobOnceAnotherJobsPodIsNoLongerCountedTwice) {
  const auto quotaShows = [&](double used) {
    reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 2, used}}}});
  };
  submit("first", "gpu: {chips: 1}");
  settle();
  quotaShows(1);
  submit("second", "gpu: {chips: 1}");
  settle();
  ASSERT_EQ(status("second").live(), nullptr);

  reconciler.apply(Changed<WatchedPod>{summarize({.ns = "team",
                                                  .view = {.name = "pod", .attempt = 1},
                                                  .jobUid = "first",
                                                  .jobLabel = "first",
                                                  .chips = 1})});
  settle();
  EXPECT_NE(status("second").live(), nullptr);
}

TEST_F(ReconcilerTest, KeepsAGangsQuotaPromisedUntilItsPodsUseIt) {
  reconciler.apply(Changed<ResourceQuota>{{"team/q", {{"q", "requests.nvidia.com/gpu", 1, 0}}}});
  submit("first", "gpu: {chips: 1}");
  submit("second", "gpu: {chips: 1}");
  settle();
  EXPECT_NE(status("first").live(), nullptr);
  EXPECT_THAT(api::findCondition(status("second").conditions, "Placed")->message,
              HasSubstr("ResourceQuota q has 0 left"));
}

}  // namespace
}  // namespace trimtab::core
