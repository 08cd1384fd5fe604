#include "core/lifecycle/attempt_start.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/lifecycle/hang_watch.h"
#include "core/lifecycle/node_choice.h"
#include "core/scheduler/landing.h"

namespace trimtab::core {
namespace {

using api::Cause;
using Pods = std::vector<PodView>;

// A pod that is on its node and shows no error may be pulling a large image, and gets this many timeouts.
constexpr int kTimeoutsForQuietPods = 3;

Outcome notStarted(Cause cause, std::string message) {
  return {api::AttemptEnd::NotStarted, cause, std::move(message)};
}

std::optional<Outcome> lostNode(const ReconcileContext& context, const api::Attempt& attempt) {
  for (const std::string& pool : attempt.placement.pools()) {
    if (context.snapshot.pool(pool) == nullptr)
      return notStarted(Cause::PodRemoved, "its AcceleratorPool was deleted");
  }
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = context.snapshot.node(attempt.placement, name);
    if (node != nullptr && node->ready) continue;
    // A node that is up may only have been tainted, perhaps because this very pod has filled its disk.
    if (node != nullptr && !node->down && !node->maintenanceAt)
      return notStarted(
          Cause::NodeRefused,
          fmt::format("node {0} stopped taking pods; \"kubectl describe node {0}\" shows why", name));
    return notStarted(causeOfLostNode(attempt.placement.capacity), fmt::format("node {} went away", name));
  }
  return std::nullopt;
}

std::optional<Outcome> refusedGang(const ReconcileContext& context, const api::Attempt& attempt) {
  const auto& launch = context.seen.launch;
  if (attempt.gangComplete || !launch || launch->attempt != attempt.number || launch->refusal.empty())
    return std::nullopt;
  return notStarted(launch->quota.empty() ? Cause::PodRefused : Cause::OverQuota,
                    "not all of its pods could be created: " + launch->refusal);
}

bool says(const std::string& text, const char* phrase) { return text.find(phrase) != std::string::npos; }

// Waiting for longer is unlikely to cure any of these.
std::optional<Outcome> lastingProblem(ReconcileContext& context, const api::Attempt& attempt,
                                      const PodView& pod) {
  if (!pod.unpullable.empty()) {
    return notStarted(Cause::ImagePullFailed,
                      fmt::format("image {} cannot be pulled; check its name, and the right to read it: {}",
                                  pod.unpullable, pod.trouble));
  }
  const bool lacksObject = says(pod.mountFailure, "secret \"") || says(pod.mountFailure, "configmap \"") ||
                           says(pod.mountFailure, "references non-existent");
  if (lacksObject || pod.trouble.str().starts_with("CreateContainerConfigError"))
    return notStarted(Cause::CannotStart, fmt::format("pod {} could not start: {}", pod.name,
                                                      lacksObject ? pod.mountFailure : pod.trouble));
  if (pod.node.empty() && (says(pod.trouble, "match pod ") || says(pod.trouble, "anti-affinity") ||
                           says(pod.trouble, "free ports")))
    return judgeRefusal(context, attempt, pod);
  return std::nullopt;
}

std::optional<Outcome> overdueProblem(ReconcileContext& context, const api::Attempt& attempt,
                                      const PodView& pod) {
  if (pod.node.empty()) return judgeRefusal(context, attempt, pod);
  if (pod.trouble.empty()) return std::nullopt;
  return notStarted(Cause::CannotStart, fmt::format("pod {} could not start: {}", pod.name, pod.trouble));
}

std::optional<Outcome> quietProblem(ReconcileContext& /*context*/, const api::Attempt& /*attempt*/,
                                    const PodView& pod) {
  if (pod.initializing) return std::nullopt;
  return notStarted(Cause::CannotStart,
                    pod.mountFailure.empty()
                        ? "its containers had not started; \"kubectl describe pods\" shows if a volume or an "
                          "image is at fault"
                        : fmt::format("pod {} could not start: {}", pod.name, pod.mountFailure));
}

// Asks `problemOf` about each pod that has waited this long. An init container's work does not count as
// waiting.
std::optional<Outcome> afterWaiting(Duration timeout, ReconcileContext& context, const api::Attempt& attempt,
                                    const Pods& pods, decltype(&quietProblem) problemOf) {
  for (const PodView& pod : pods) {
    if (pod.started || !context.reached(std::max(attempt.startTime, pod.initTime.value_or(Time{})) + timeout))
      continue;
    auto problem = problemOf(context, attempt, pod);
    if (!problem) continue;
    if (problem->cause != Cause::ImagePullFailed)
      problem->message =
          fmt::format("after {}, {}", formatDuration(context.now - attempt.startTime), problem->message);
    return problem;
  }
  return std::nullopt;
}

std::optional<Outcome> incompleteGang(ReconcileContext& context, const api::Attempt& attempt,
                                      const Pods& pods, Duration timeout) {
  if (!context.reached(attempt.startTime + timeout)) return std::nullopt;
  return notStarted(Cause::PodRefused,
                    fmt::format("after {}, only {} of {} were created; \"kubectl describe jobs\" shows why",
                                formatDuration(context.now - attempt.startTime), pods.size(),
                                counted(attempt.placement.nodes, "pod")));
}

// Unpinned pods that were let go now would land on any node, even one whose maintenance is nearer still.
std::optional<Outcome> leavingNode(const ReconcileContext& context, const api::Attempt& attempt,
                                   const Pods& pods) {
  const PoolSnapshot& pool = *context.snapshot.pool(attempt.placement.pool);
  const auto leaving = std::ranges::find_if(
      attempt.nodeNames, [&](const std::string& name) { return pool.leavingNodes().contains(name); });
  if (!pool.pool().traits.unpinned || leaving == attempt.nodeNames.end() ||
      !std::ranges::all_of(pods, &PodView::gated))
    return std::nullopt;
  return notStarted(Cause::NodeLost, fmt::format("node {} is about to be stopped", *leaving));
}

// Pods that were kept gated for longer than usual have had that much less time to get over a passing error.
// A pod that is not bound does not show when its gate was lifted, so it gets the benefit of the doubt.
Duration extraTimeToLand(const PoolSnapshot& pool, const api::Attempt& attempt, const Pods& pods) {
  Duration longest = kUsualTimeToLand;
  for (const PodView& pod : pods)
    longest =
        std::max(longest, pod.bindTime ? *pod.bindTime - attempt.startTime : longestTimeToLand(pool.pool()));
  return longest - kUsualTimeToLand;
}

// Why the attempt cannot start, if it should be given up now.
std::optional<Outcome> startProblem(ReconcileContext& context, const api::Attempt& attempt,
                                    const Pods& pods) {
  if (auto lost = lostNode(context, attempt)) return lost;
  if (auto leaving = leavingNode(context, attempt, pods)) return leaving;
  if (auto refused = refusedGang(context, attempt)) return refused;
  const PoolSnapshot& pool = *context.snapshot.pool(attempt.placement.pool);
  const Duration timeout = pool.pool().spec.provisionTimeout;
  if (!attempt.gangComplete) return incompleteGang(context, attempt, pods, timeout);
  const Duration patience =
      std::min(timeout, context.tuning.imagePullTimeout + extraTimeToLand(pool, attempt, pods));
  if (auto lasting = afterWaiting(patience, context, attempt, pods, lastingProblem)) return lasting;
  if (auto overdue = afterWaiting(timeout, context, attempt, pods, overdueProblem)) return overdue;
  if (auto quiet = afterWaiting(kTimeoutsForQuietPods * timeout, context, attempt, pods, quietProblem))
    return quiet;
  return watchInitContainers(context, attempt, pods);
}

}  // namespace

void superviseStart(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  attempt.gangComplete = attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes;
  if (attempt.gangComplete && std::ranges::all_of(pods, &PodView::started)) {
    attempt.runningTime = context.now;
    context.status.setbacks.unsuitedNodes = 0;
    std::erase_if(context.status.avoid,
                  [&](const api::AvoidedPool& each) { return each.pool == attempt.placement.pool; });
    api::removeCondition(context.status.conditions, api::condition::kStalled);
    context.tell("Started",
                 fmt::format("Running attempt {} on {}", attempt.number, describe(attempt.placement)));
  } else if (auto problem = startProblem(context, attempt, pods)) {
    context.stopAttempt(std::move(*problem));
  }
}

}  // namespace trimtab::core
