// The verdict on each status that a real kubelet wrote. "make kubelet-test" records them.
#include <filesystem>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "core/lifecycle/outcome.h"
#include "core/reconciler/objects.h"

namespace trimtab::core {
namespace {

using testing::HasSubstr;

const std::string kFolder = TRIMTAB_SOURCE_DIR "/tests/fixtures/kubelet/";

PodView recorded(const std::string& name) {
  Json pod = parseJson(readFile(kFolder + name + ".json").value()).value();
  // The recordings leave out the generation. The API server begins it at 1, and raises it once for a
  // deletion.
  pod["metadata"]["generation"] = pod["metadata"].contains("deletionTimestamp") ? 2 : 1;
  return parsePod(pod).view;
}

api::Attempt spotAttempt(int nodes, bool running) {
  return {.placement = {.nodes = nodes, .capacity = api::Capacity::Spot},
          .gangComplete = true,
          .runningTime = running ? std::optional(Time(1s)) : std::nullopt};
}

std::string verdictOn(const std::string& name) {
  const PodView pod = recorded(name);
  api::Attempt attempt = spotAttempt(1, !name.starts_with("rejected"));
  if (const auto outcome = judgeAttempt(attempt, {pod})) {
    record(attempt, *outcome);
    if (const auto revised = reviseVerdict(attempt, {pod})) record(attempt, *revised);
    if (!attempt.cause) return api::nameOf(*attempt.end);
    return fmt::format("{} {} {}", api::nameOf(*attempt.end), api::nameOf(*attempt.cause),
                       api::nameOf(*attempt.fault));
  }
  if (pod.started) return "running";
  if (pod.initializing) return "initializing";
  if (!pod.unpullable.empty()) return "unpullable";
  return pod.trouble.empty() ? "quiet" : pod.trouble;
}

TEST(RecordedPods, EachHasTheRightVerdict) {
  const std::map<std::string, std::string> expected{
      {"succeeded", "Finished"},
      {"succeeded-then-deleted", "Finished"},
      {"sidecar-running", "running"},
      {"sidecar-succeeded", "Finished"},
      {"crashed", "Failed Crashed Job"},
      {"missing-command", "Failed Crashed Job"},
      {"init-running", "initializing"},
      {"init-failed", "Failed Crashed Job"},
      {"oom-killed", "OutOfMemory HostOutOfMemory Job"},
      {"evicted-own-limit", "Failed LimitExceeded Job"},
      {"evicted-own-limit-exit-0", "Failed LimitExceeded Job"},
      {"evicted-own-limit-first-status", "Failed LimitExceeded Job"},
      {"evicted-empty-dir-limit", "Failed LimitExceeded Job"},
      {"evicted-node-pressure", "Preempted NodePressure Node"},
      {"evicted-node-pressure-exit-0", "Preempted NodePressure Node"},
      {"rejected-node-pressure", "NotStarted NodeRefused Node"},
      {"deleted-exit-0", "Preempted PodRemoved Node"},
      {"deleted-killed", "Preempted PodRemoved Node"},
      {"missing-image", "unpullable"},
      {"missing-image-first-pull", "unpullable"},
      {"missing-image-then-deleted", "Preempted PodRemoved Node"},
      {"missing-configmap-env", R"(CreateContainerConfigError: configmap "absent" not found)"},
      {"missing-secret-env", R"(CreateContainerConfigError: secret "absent" not found)"},
      // Only an Event says that a volume cannot be mounted.
      {"missing-configmap-volume", "quiet"},
      {"missing-secret-volume", "quiet"},
      // A kubelet that loses power writes nothing, and only its Node shows the loss.
      {"power-cut", "running"},
      {"shutdown-outlasted", "running"},
      {"rebooted", "Preempted SpotPreempted Provider"},
      {"rebooted-first-status", "Preempted SpotPreempted Provider"},
      {"rebooted-without-chips", "Preempted SpotPreempted Provider"},
      {"shutdown-exit-0", "Preempted SpotPreempted Provider"},
      {"shutdown-exit-143", "Preempted SpotPreempted Provider"}};
  std::map<std::string, std::string> verdicts;
  for (const auto& file : std::filesystem::directory_iterator(kFolder)) {
    if (file.path().extension() == ".json") verdicts[file.path().stem()] = verdictOn(file.path().stem());
  }
  EXPECT_THAT(verdicts, testing::ContainerEq(expected));
}

TEST(RecordedPods, APodThatLacksItsImageShowsWhenItWasBound) {
  const Json pod = parseJson(readFile(kFolder + "missing-image.json").value()).value();
  const Json& scheduled = findItem(itemsAt(pod, {"status", "conditions"}), "type", "PodScheduled");
  EXPECT_EQ(recorded("missing-image").bindTime, timeAt(scheduled, {"lastTransitionTime"}).value());
}

TEST(RecordedPods, AnEvictionQuotesTheKubelet) {
  EXPECT_THAT(judgeAttempt(spotAttempt(1, true), {recorded("evicted-own-limit")})->message,
              HasSubstr("ephemeral local storage usage exceeds"));
  EXPECT_THAT(judgeAttempt(spotAttempt(1, true), {recorded("evicted-node-pressure")})->message,
              HasSubstr("low on resource"));
}

TEST(RecordedPods, AVmThatRestartsWithoutItsChipsExcusesThePeerThatFailedFirst) {
  api::Attempt attempt = spotAttempt(2, true);
  record(attempt, judgeAttempt(attempt, {recorded("crashed"), recorded("power-cut")}).value());
  EXPECT_EQ(reviseVerdict(attempt, {recorded("crashed"), recorded("rebooted-without-chips")}).value().cause,
            api::Cause::SpotPreempted);
}

TEST(RecordedPods, ARankThatIsDeletedBeforeItStartsDoesNotExcuseAnotherRanksFailure) {
  const std::vector pods{recorded("init-failed"), recorded("missing-image-then-deleted")};
  api::Attempt attempt = spotAttempt(2, false);
  record(attempt, judgeAttempt(attempt, {pods[0], recorded("missing-image")}).value());
  EXPECT_EQ(attempt.cause, api::Cause::Crashed);
  EXPECT_FALSE(reviseVerdict(attempt, pods));
}

}  // namespace
}  // namespace trimtab::core
