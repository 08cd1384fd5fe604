#include "core/lifecycle/attempt_start.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

// A pod that is on its node and shows no error may be pulling a large image, and gets this many timeouts.
constexpr int kTimeoutsForQuietPods = 3;

std::optional<std::string> lostNode(const ReconcileContext& context, const api::Attempt& attempt) {
  for (const std::string& pool : attempt.placement.pools()) {
    if (context.snapshot.pool(pool) == nullptr) return "its AcceleratorPool was deleted";
  }
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = context.snapshot.node(attempt.placement, name);
    if (node == nullptr || !node->ready) return fmt::format("node {} went away", name);
  }
  return std::nullopt;
}

std::optional<std::string> refusedGang(ReconcileContext& context, const api::Attempt& attempt) {
  const auto& launch = context.seen.launch;
  if (attempt.gangComplete || !launch || launch->attempt != attempt.number || launch->refusal.empty())
    return std::nullopt;
  std::string problem = "not all of its pods could be created: " + launch->refusal;
  // Two gangs that took each other's quota must not come back together, so each waits a time that depends on
  // its UID.
  const double stagger = 1 + std::stoi(stableHash(context.job.meta.uid).substr(0, 4), nullptr, 16) / 65536.0;
  context.avoid(attempt.placement.pool, fromSeconds(stagger * inSeconds(context.tuning.stockoutBackoff)),
                problem, "PodRefused");
  return problem;
}

// No other pool would pull it either, so none is bought for it.
std::optional<std::string> unpullableImage(ReconcileContext& context, const api::Attempt& attempt,
                                           const std::vector<PodView>& pods, Duration timeout) {
  const auto pod = std::ranges::find_if(pods, [](const PodView& each) { return !each.unpullable.empty(); });
  if (pod == pods.end() ||
      !context.reached(attempt.startTime + std::min(timeout, context.tuning.imagePullTimeout)))
    return std::nullopt;
  std::string problem = fmt::format("image {} cannot be pulled; check its name, and the right to read it: {}",
                                    pod->unpullable, pod->trouble);
  for (const auto& [name, each] : context.snapshot.pools()) {
    const planner::Pool& pool = each.pool();
    if (context.spec.needsOn(pool.accelerator).images ==
            context.spec.needsOn(attempt.placement.accelerator).images &&
        context.spec.request(pool.family())) {
      context.avoid(pool.name, context.tuning.maxBackoff, problem, "ImagePullFailed");
    }
  }
  return problem;
}

std::optional<std::string> overdueStart(ReconcileContext& context, const api::Attempt& attempt,
                                        const std::vector<PodView>& pods, Duration timeout) {
  if (!context.reached(attempt.startTime + timeout)) return std::nullopt;
  std::string problem;
  if (!attempt.gangComplete) {
    problem = fmt::format("only {} of {} were created; \"kubectl describe jobs\" shows why", pods.size(),
                          counted(attempt.placement.nodes, "pod"));
  }
  for (const PodView& pod : pods) {
    if (attempt.gangComplete && (pod.node.empty() || !pod.trouble.empty())) {
      problem = fmt::format("pod {} could not start: {}", pod.name,
                            pod.trouble.empty() ? "it was not scheduled" : pod.trouble);
    }
  }
  if (problem.empty() && !context.reached(attempt.startTime + kTimeoutsForQuietPods * timeout))
    return std::nullopt;
  if (problem.empty())
    problem =
        "its containers had not started; \"kubectl describe pods\" shows if a volume or an image is at fault";
  const Duration waited = context.now - attempt.startTime;
  problem = fmt::format("after {}, {}", formatDuration(waited), problem);
  context.avoid(attempt.placement.pool, kAvoidanceFactor * waited, problem);
  return problem;
}

// Why the attempt cannot start, if it should be given up now.
std::optional<std::string> startProblem(ReconcileContext& context, const api::Attempt& attempt,
                                        const std::vector<PodView>& pods) {
  if (auto lost = lostNode(context, attempt)) return lost;
  if (auto refused = refusedGang(context, attempt)) return refused;
  const Duration timeout = context.snapshot.pool(attempt.placement.pool)->pool().spec.provisionTimeout;
  if (auto image = unpullableImage(context, attempt, pods, timeout)) return image;
  return overdueStart(context, attempt, pods, timeout);
}

}  // namespace

void superviseStart(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods) {
  attempt.gangComplete = attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes;
  if (attempt.gangComplete && std::ranges::all_of(pods, &PodView::started)) {
    attempt.runningTime = context.now;
    std::erase_if(context.status.avoid,
                  [&](const api::AvoidedPool& each) { return each.pool == attempt.placement.pool; });
    context.tell("Started",
                 fmt::format("Attempt {} is running on {}", attempt.number, describe(attempt.placement)));
  } else if (auto problem = startProblem(context, attempt, pods)) {
    context.stopAttempt(api::AttemptEnd::NotStarted, std::move(*problem));
  }
}

}  // namespace trimtab::core
