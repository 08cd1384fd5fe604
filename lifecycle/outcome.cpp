#include "lifecycle/outcome.h"

#include <fmt/core.h>

namespace trimtab::lifecycle {
namespace {

using api::AttemptEnd;

// A trainer that exits while its node shuts down may have been told to, before the pod says so.
std::optional<Outcome> findLostNode(const std::vector<PodView>& pods) {
  for (const PodView& pod : pods) {
    if (!pod.ended && (pod.nodeGone || (pod.nodeDown && pod.exitCode))) {
      return Outcome{AttemptEnd::Preempted,
                     fmt::format("node {} went away under pod {}", pod.node, pod.name)};
    }
  }
  return std::nullopt;
}

// The kubelet's own last DELETE can move the deletion's time to just after the trainer's exit.
bool toldToStop(const PodView& pod) {
  constexpr Duration kKubeletDelay = 1min;
  return pod.deleteTime && *pod.deleteTime - kKubeletDelay <= pod.exitTime.value_or(kNever);
}

// The first to fail of its own accord; the Job controller deletes the others after it.
const PodView* firstFailure(const std::vector<PodView>& pods) {
  const PodView* first = nullptr;
  for (const PodView& pod : pods) {
    const bool failed = pod.exitCode ? *pod.exitCode != 0 : pod.failed;
    // A rank that runs out of memory takes the others down within the same second.
    const auto order = [](const PodView& each) { return std::pair(!each.outOfMemory, each.exitTime); };
    if (failed && !toldToStop(pod) && (first == nullptr || order(pod) < order(*first))) first = &pod;
  }
  return first;
}

const PodView* firstDeletion(const std::vector<PodView>& pods) {
  const PodView* first = nullptr;
  for (const PodView& pod : pods) {
    if (toldToStop(pod) && (first == nullptr || pod.deleteTime < first->deleteTime)) first = &pod;
  }
  return first;
}

Outcome describeFailure(const PodView& pod) {
  if (!pod.rejection.empty()) {
    return {AttemptEnd::NotStarted,
            fmt::format("node {} turned pod {} away: {}", pod.node, pod.name, pod.rejection)};
  }
  if (pod.outOfMemory)
    return {AttemptEnd::OutOfMemory,
            fmt::format("the trainer in pod {} ran out of accelerator memory", pod.name)};
  if (!pod.exitCode)
    return {AttemptEnd::Failed, fmt::format("pod {} failed before its trainer started", pod.name)};
  return {AttemptEnd::Failed, fmt::format("the trainer in pod {} exited with code {}{}{}", pod.name,
                                          *pod.exitCode, pod.lastWords.empty() ? "" : ": ", pod.lastWords)};
}

}  // namespace

std::optional<Outcome> findDisruption(const std::vector<PodView>& pods) {
  const auto pod = std::ranges::find_if(pods, [](const PodView& each) { return !each.disruption.empty(); });
  if (pod == pods.end()) return std::nullopt;
  return Outcome{AttemptEnd::Preempted,
                 fmt::format("pod {} was taken off node {} ({})", pod->name, pod->node, pod->disruption)};
}

bool endedByItself(const api::Attempt& attempt) {
  return attempt.end == AttemptEnd::Finished || attempt.end == AttemptEnd::Failed ||
         attempt.end == AttemptEnd::OutOfMemory;
}

bool allTrainersSucceeded(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  return std::ssize(pods) == attempt.placement.nodes &&
         std::ranges::all_of(pods, [](const PodView& pod) { return pod.exitCode == 0; });
}

std::optional<Outcome> judgeAttempt(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (auto disruption = findDisruption(pods)) return disruption;
  if (auto lost = findLostNode(pods)) return lost;
  if (attempt.gangComplete && std::ssize(pods) < attempt.placement.nodes) {
    return Outcome{AttemptEnd::Preempted, "one of its pods disappeared"};
  }

  const PodView* failure = firstFailure(pods);
  const PodView* deletion = firstDeletion(pods);
  if (failure != nullptr && (deletion == nullptr || failure->exitTime <= deletion->deleteTime))
    return describeFailure(*failure);
  if (deletion != nullptr)
    return Outcome{AttemptEnd::Preempted, fmt::format("pod {} was deleted", deletion->name)};
  if (allTrainersSucceeded(attempt, pods))
    return Outcome{AttemptEnd::Finished, "every trainer exited with code 0"};
  return std::nullopt;
}

}  // namespace trimtab::lifecycle
