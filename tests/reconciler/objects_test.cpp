#include "core/reconciler/objects.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "core/lifecycle/outcome.h"
#include "tests/support/resources.h"

namespace trimtab::core {
namespace {

using test::yaml;
using testing::HasSubstr;

PodView trainerWith(const std::string& status, const std::string& metadata = "") {
  return parsePod(yaml("{metadata: {labels: {trimtab.dev/job-uid: u, trimtab.dev/attempt: '2'}, annotations: "
                       "{trimtab.dev/trainer: t}" +
                       metadata + "}, spec: {nodeName: n1}, status: {" + status + "}}"))
      .view;
}

TEST(Pods, AreJudgedByTheTrainer) {
  const auto pod = trainerWith(
      "phase: Running, containerStatuses: [{name: proxy, state: {running: {}}}, {name: t, state: "
      "{terminated: {exitCode: 3}}}]");
  EXPECT_EQ(pod.attempt, 2);
  EXPECT_EQ(pod.exitCode, 3);
  EXPECT_FALSE(pod.ended);
}

// The kubelet holds back the phase and any disruption until it has torn the pod down.
TEST(Pods, HaveNotEndedUntilTheirPhaseSaysSo) {
  const auto pod =
      trainerWith("phase: Running, containerStatuses: [{name: t, state: {terminated: {exitCode: 0}}}]");
  EXPECT_TRUE(pod.exited);
  EXPECT_FALSE(pod.ended);
}

TEST(Pods, AreOutOfMemoryByTheFrameworksOwnWords) {
  for (const auto& [words, is] : std::map<std::string, bool>{
           {"torch.OutOfMemoryError: CUDA out of memory.", true},
           {"XlaRuntimeError: RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm", true},
           {"RESOURCE_EXHAUSTED: Quota exceeded", false}}) {
    EXPECT_EQ(trainerWith("containerStatuses: [{name: t, state: {terminated: {exitCode: 1, message: '" +
                          words + "'}}}]")
                  .outOfMemory,
              is)
        << words;
  }
}

TEST(Pods, ShowDisruptionRejectionAndTrouble) {
  EXPECT_EQ(trainerWith("phase: Succeeded, reason: Terminated").disruption, "Terminated");
  EXPECT_EQ(trainerWith("conditions: [{type: DisruptionTarget, status: 'True', reason: DeletionByPodGC}]")
                .disruption,
            "DeletionByPodGC");
  EXPECT_EQ(trainerWith("conditions: [{type: DisruptionTarget, status: 'False', reason: DeletionByPodGC}]")
                .disruption,
            "");
  EXPECT_THAT(trainerWith("phase: Failed, reason: OutOfcpu").rejection, HasSubstr("OutOfcpu"));
  EXPECT_THAT(trainerWith("containerStatuses: [{name: t, state: {waiting: {reason: ErrImagePull}}}]").trouble,
              HasSubstr("ErrImagePull"));
}

// Judges a one-pod attempt that was running.
Outcome endOf(const std::string& status) {
  const api::Attempt attempt{
      .number = 2, .placement = {.nodes = 1}, .gangComplete = true, .runningTime = Time(1s)};
  return judgeAttempt(attempt, {trainerWith(status)}).value();
}

std::string exited(const std::string& fields) {
  return ", containerStatuses: [{name: t, state: {terminated: {startedAt: '2027-01-01T00:00:00Z', " + fields +
         "}}}]";
}

TEST(Pods, ArePreemptedInEachDisguiseEvenAfterExitingZero) {
  for (const std::string status :
       {"phase: Failed, reason: Terminated", "phase: Failed, reason: NodeShutdown",
        "phase: Failed, reason: UnexpectedAdmissionError", "phase: Failed, reason: OutOfnvidia.com/gpu",
        "phase: Failed, reason: NodeAffinity",
        "phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: DeletionByPodGC}]",
        "phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: "
        "DeletionByGCPControllerManager}]",
        "phase: Failed, reason: Evicted, conditions: [{type: DisruptionTarget, status: 'True', reason: "
        "TerminationByKubelet}]"}) {
    EXPECT_EQ(endOf(status + exited("exitCode: 0")).end, api::AttemptEnd::Preempted) << status;
  }
  EXPECT_EQ(endOf("phase: Failed" + exited("exitCode: 137, reason: ContainerStatusUnknown")).end,
            api::AttemptEnd::Preempted);
}

TEST(Pods, ThatPassALimitOfTheirOwnHaveFailedEvenAfterExitingZero) {
  for (const std::string reason : {"Evicted", "DeadlineExceeded"}) {
    const auto outcome = endOf("phase: Failed, reason: " + reason + exited("exitCode: 0"));
    EXPECT_EQ(outcome.end, api::AttemptEnd::Failed);
    EXPECT_EQ(outcome.failure->reason, reason);
  }
  EXPECT_THAT(endOf("phase: Failed" + exited("exitCode: 137, reason: OOMKilled")).message,
              HasSubstr("host memory"));
}

TEST(Pods, KeepTheLastWordsOfWhateverFailed) {
  const auto outcome =
      endOf("phase: Failed" + exited(R"(exitCode: 1, message: "Traceback\nValueError: no\n=====\n\n")"));
  EXPECT_EQ(outcome.failure->terminationMessage, "Traceback\nValueError: no");
  EXPECT_THAT(outcome.message, testing::EndsWith("exited with code 1: ValueError: no"));
  EXPECT_THAT(endOf("phase: Failed, initContainerStatuses: [{name: fetch, state: {terminated: {exitCode: 2, "
                    "message: no data}}}]")
                  .message,
              testing::EndsWith("failed before its trainer started: no data"));
}

TEST(Pods, KeepTheirLastWordsWithoutTerminalCodes) {
  const auto outcome =
      endOf("phase: Failed" + exited(R"(exitCode: 1, message: "\e[1;35mValueError\e[0m: no")"));
  EXPECT_EQ(outcome.failure->terminationMessage, "ValueError: no");
}

TEST(Pods, ThatAreBeingDeletedHaveNotEndedUntilTheKubeletSaysSo) {
  const auto pod = trainerWith("phase: Running",
                               ", deletionTimestamp: '1970-01-01T00:10:00Z', deletionGracePeriodSeconds: 60");
  EXPECT_EQ(pod.deleteTime, Time(9min));
  EXPECT_FALSE(pod.ended);
}

TEST(Pods, OfDaemonSetsKeepNoNode) {
  EXPECT_TRUE(parsePod(yaml("metadata: {name: notebook}")).isWorkload());
  EXPECT_FALSE(parsePod(yaml("metadata: {ownerReferences: [{kind: DaemonSet}]}")).isWorkload());
  EXPECT_FALSE(parsePod(yaml("status: {phase: Succeeded}")).isWorkload());
}

TEST(Nodes, ThatAreAboutToGoAreNotReady) {
  const std::string up = "status: {conditions: [{type: Ready, status: 'True'}]}";
  EXPECT_TRUE(parseNode(yaml("{spec: {taints: [{key: nvidia.com/gpu}]}, " + up + "}")).view.ready);
  EXPECT_FALSE(
      parseNode(yaml("{spec: {taints: [{key: ToBeDeletedByClusterAutoscaler}]}, " + up + "}")).view.ready);
}

TEST(Observing, ReadsMaintenanceInEachOfItsFormsAndPassingTaintsAsNotReady) {
  const auto view = [](const std::string& fields) {
    return parseNode(yaml("{" + fields + ", status: {conditions: [{type: Ready, status: 'True'}]}}")).view;
  };
  EXPECT_EQ(
      view("metadata: {labels: {cloud.google.com/scheduled-maintenance-time: '1800000000'}}").maintenanceAt,
      Time(1'800'000'000s));
  EXPECT_EQ(view("metadata: {labels: {cloud.google.com/active-node-maintenance: ONGOING}}").maintenanceAt,
            Time{});
  EXPECT_EQ(view("spec: {taints: [{key: cloud.google.com/impending-node-termination}]}").maintenanceAt,
            Time{});
  EXPECT_FALSE(view("spec: {taints: [{key: node.cilium.io/agent-not-ready}]}").ready);
  EXPECT_EQ(view("spec: {taints: [{key: a, effect: NoSchedule}, {key: b, effect: PreferNoSchedule}]}")
                .taints.size(),
            1);
}

}  // namespace
}  // namespace trimtab::core
