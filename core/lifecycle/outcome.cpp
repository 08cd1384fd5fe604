#include "core/lifecycle/outcome.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;

// An attempt's message quotes this much of the trainer's last line.
constexpr std::size_t kMaxQuotedBytes = 200;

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
    const bool failed = !pod.killedFor.empty() || (pod.exitCode ? *pod.exitCode != 0 : pod.failed);
    // Exit times are whole seconds, and a failing rank takes the others down within one. So a rank that ran
    // out of memory comes first, and one that blames a peer comes last.
    const auto order = [](const PodView& each) {
      return std::tuple(!each.outOfMemory && each.exitReason != kHostOutOfMemory, each.lostPeer,
                        each.exitTime);
    };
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

Outcome describeFailure(const api::Attempt& attempt, const PodView& pod) {
  if (!pod.rejection.empty()) {
    // A kubelet admits its pods again when its VM restarts, perhaps before its chips are back.
    return {attempt.runningTime ? AttemptEnd::Preempted : AttemptEnd::NotStarted,
            fmt::format("node {} turned pod {} away: {}", pod.node, pod.name, pod.rejection)};
  }
  const auto outcome = [&](AttemptEnd end, const std::string& what) {
    return Outcome{end, fmt::format("rank {} (pod {}) {}", pod.rank, pod.name, what),
                   api::Failure{pod.rank, pod.name, pod.exitCode, pod.exitReason, pod.terminationMessage}};
  };
  const std::string lastLine =
      pod.terminationMessage.empty()
          ? ""
          : ": " + shorten(split(pod.terminationMessage, '\n').back(), kMaxQuotedBytes);
  if (pod.exitReason == kHostOutOfMemory)
    return outcome(AttemptEnd::OutOfMemory, "ran out of host memory; raise the memory in its resources");
  if (pod.outOfMemory) return outcome(AttemptEnd::OutOfMemory, "ran out of accelerator memory");
  if (!pod.killedFor.empty())
    return outcome(AttemptEnd::Failed, "was stopped by its kubelet: " + pod.killedFor);
  if (!pod.started) return outcome(AttemptEnd::Failed, "failed before its trainer started" + lastLine);
  return outcome(AttemptEnd::Failed,
                 fmt::format("exited with code {}{}", pod.exitCode.value_or(0), lastLine));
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

bool wasPlanned(const api::Attempt& attempt) {
  return attempt.end == AttemptEnd::Moved || attempt.end == AttemptEnd::Paused ||
         attempt.end == AttemptEnd::Suspended;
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
    return describeFailure(attempt, *failure);
  if (deletion != nullptr)
    return Outcome{AttemptEnd::Preempted, fmt::format("pod {} was deleted", deletion->name)};
  if (allTrainersSucceeded(attempt, pods))
    return Outcome{AttemptEnd::Finished, "every trainer exited with code 0"};
  return std::nullopt;
}

}  // namespace trimtab::core
