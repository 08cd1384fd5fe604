#include "core/lifecycle/outcome.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/state/decision.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;
using api::Cause;

// An attempt's message quotes this much of the trainer's last line.
constexpr std::size_t kMaxQuotedBytes = 200;

bool isOnLostNode(const PodView& pod) { return !pod.ended && (pod.nodeGone || pod.nodeDown); }

// A trainer that exits while its node shuts down may have been told to, before the pod says so. One that
// fails while another rank's node is down has lost its peer.
std::optional<Outcome> findLostNode(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  const bool anyFailed =
      std::ranges::any_of(pods, [](const PodView& pod) { return pod.exitCode.value_or(0) != 0; });
  for (const PodView& pod : pods) {
    if (isOnLostNode(pod) && (pod.nodeGone || pod.exitCode || anyFailed)) {
      return Outcome{AttemptEnd::Preempted, causeOfLostNode(attempt.placement.capacity),
                     fmt::format("node {} went away under pod {}", pod.node, pod.name)};
    }
  }
  return std::nullopt;
}

// A drain, a pod of higher priority or a taint removes a pod from a node that goes on running.
Cause causeOfDisruption(const api::Attempt& attempt, const PodView& pod) {
  if (!pod.pressure.empty()) return Cause::NodePressure;
  const std::string& reason = pod.disruption;
  const bool removed = reason == "EvictionByEvictionAPI" || reason == "PreemptionByScheduler" ||
                       reason == "Preempting" || (reason == "DeletionByTaintManager" && !isOnLostNode(pod));
  return removed ? Cause::PodRemoved : causeOfLostNode(attempt.placement.capacity);
}

std::optional<Outcome> findDisruption(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  const auto pod = std::ranges::find_if(pods, [](const PodView& each) { return !each.disruption.empty(); });
  if (pod == pods.end()) return std::nullopt;
  return Outcome{AttemptEnd::Preempted, causeOfDisruption(attempt, *pod),
                 fmt::format("pod {} was taken off node {} ({})", pod->name, pod->node,
                             pod->pressure.empty() ? pod->disruption : pod->pressure)};
}

// The kubelet's own last DELETE can move the deletion's time to just after the trainer's exit.
bool toldToStop(const PodView& pod) {
  constexpr Duration kKubeletDelay = 1min;
  return pod.deleteTime && !pod.deletedAfterEnd &&
         *pod.deleteTime - kKubeletDelay <= pod.exitTime.value_or(kNever);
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
            attempt.runningTime ? causeOfLostNode(attempt.placement.capacity) : Cause::NodeRefused,
            fmt::format("node {} turned pod {} away: {}", pod.node, pod.name, pod.rejection)};
  }
  const auto outcome = [&](AttemptEnd end, Cause cause, const std::string& what) {
    return Outcome{end, cause, fmt::format("rank {} (pod {}) {}", pod.rank, pod.name, what),
                   api::Failure{pod.rank, pod.name, pod.exitCode, pod.exitReason, pod.terminationMessage}};
  };
  const std::string lastLine =
      pod.terminationMessage.empty()
          ? ""
          : ": " + shorten(split(pod.terminationMessage, '\n').back(), kMaxQuotedBytes);
  if (pod.exitReason == kHostOutOfMemory)
    return outcome(AttemptEnd::OutOfMemory, Cause::HostOutOfMemory,
                   "ran out of host memory; raise the memory in its resources");
  if (pod.outOfMemory)
    return outcome(AttemptEnd::OutOfMemory, Cause::ChipsOutOfMemory, "ran out of accelerator memory");
  if (!pod.killedFor.empty())
    return outcome(AttemptEnd::Failed, Cause::LimitExceeded, "was stopped by its kubelet: " + pod.killedFor);
  if (!pod.started)
    return outcome(AttemptEnd::Failed, Cause::Crashed, "failed before its trainer started" + lastLine);
  return outcome(AttemptEnd::Failed, Cause::Crashed,
                 fmt::format("exited with code {}{}", pod.exitCode.value_or(0), lastLine));
}

}  // namespace

void record(api::Attempt& attempt, Outcome outcome) {
  attempt.end = outcome.end;
  attempt.cause = outcome.cause;
  attempt.fault = outcome.cause ? std::optional(consequenceOf(*outcome.cause).fault) : std::nullopt;
  attempt.message = shorten(std::move(outcome.message), kMaxMessageBytes);
  attempt.failure = std::move(outcome.failure);
}

// A trainer's exit, and the other ranks' failure, show before its pod says who stopped it.
std::optional<Outcome> reviseVerdict(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  const bool open = endedByItself(attempt) || attempt.end == AttemptEnd::Stalled ||
                    attempt.end == AttemptEnd::Paused || attempt.end == AttemptEnd::Displaced;
  // An eviction can look like a restart of the node until the kubelet gives its reason.
  const bool lost = attempt.end == AttemptEnd::Preempted;
  auto disruption = findDisruption(attempt, pods);
  if (disruption && (open || (lost && disruption->cause == Cause::NodePressure))) return disruption;
  const auto killed = std::ranges::find_if(pods, [](const PodView& pod) { return !pod.killedFor.empty(); });
  if (killed != pods.end() && (endedByItself(attempt) || (lost && !disruption)))
    return describeFailure(attempt, *killed);
  return std::nullopt;
}

bool endedByItself(const api::Attempt& attempt) {
  return attempt.end == AttemptEnd::Finished || attempt.end == AttemptEnd::Failed ||
         attempt.end == AttemptEnd::OutOfMemory;
}

bool wasPlanned(const api::Attempt& attempt) {
  return attempt.end == AttemptEnd::Moved || attempt.end == AttemptEnd::Paused ||
         attempt.end == AttemptEnd::Suspended || attempt.end == AttemptEnd::Edited ||
         attempt.end == AttemptEnd::Displaced;
}

bool savedAtItsEnd(const api::Attempt& attempt) { return wasPlanned(attempt) && !attempt.saveCutShort; }

bool allTrainersSucceeded(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  return std::ssize(pods) == attempt.placement.nodes &&
         std::ranges::all_of(pods, [](const PodView& pod) { return pod.exitCode == 0; });
}

std::optional<Outcome> judgeAttempt(const api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (auto disruption = findDisruption(attempt, pods)) return disruption;
  if (auto lost = findLostNode(attempt, pods)) return lost;
  if (attempt.gangComplete && std::ssize(pods) < attempt.placement.nodes) {
    return Outcome{AttemptEnd::Preempted, Cause::PodRemoved, "one of its pods disappeared"};
  }

  const PodView* failure = firstFailure(pods);
  const PodView* deletion = firstDeletion(pods);
  if (failure != nullptr && (deletion == nullptr || failure->exitTime <= deletion->deleteTime))
    return describeFailure(attempt, *failure);
  if (deletion != nullptr) {
    return Outcome{AttemptEnd::Preempted,
                   isOnLostNode(*deletion) ? causeOfLostNode(attempt.placement.capacity) : Cause::PodRemoved,
                   fmt::format("pod {} was deleted", deletion->name)};
  }
  if (allTrainersSucceeded(attempt, pods))
    return Outcome{AttemptEnd::Finished, std::nullopt, "every trainer exited with code 0"};
  return std::nullopt;
}

}  // namespace trimtab::core
