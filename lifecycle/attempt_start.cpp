// The live attempt, from its launch until every trainer runs.
#include <fmt/core.h>

#include "base/text.h"
#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

// A pod that is on its node and shows no error may be pulling a large image, and gets this many timeouts.
constexpr int kTimeoutsForQuietPods = 3;

std::optional<std::string> lostNode(const JobTurn& turn, const api::Attempt& attempt) {
  for (const std::string& pool : attempt.placement.pools()) {
    if (turn.pool(pool) == nullptr) return "its AcceleratorPool was deleted";
  }
  for (const std::string& name : attempt.nodeNames) {
    const NodeView* node = turn.node(attempt.placement, name);
    if (node == nullptr || !node->ready) return fmt::format("node {} went away", name);
  }
  return std::nullopt;
}

std::optional<std::string> refusedGang(JobTurn& turn, const api::Attempt& attempt) {
  const auto& launch = turn.seen.launch;
  if (attempt.gangComplete || !launch || launch->attempt != attempt.number || launch->refusal.empty())
    return std::nullopt;
  std::string problem = "not all of its pods could be created: " + launch->refusal;
  // Two gangs that took each other's quota must not come back together.
  const double stagger = 1 + std::stoi(stableHash(turn.job.meta.uid).substr(0, 4), nullptr, 16) / 65536.0;
  turn.avoid(attempt.placement.pool, fromSeconds(stagger * inSeconds(turn.tuning.stockoutBackoff)), problem,
             "PodRefused");
  return problem;
}

// No other pool would pull it either, so none is bought for it.
std::optional<std::string> unpullableImage(JobTurn& turn, const api::Attempt& attempt,
                                           const std::vector<PodView>& pods, Duration timeout) {
  const auto pod = std::ranges::find_if(pods, [](const PodView& each) { return !each.unpullable.empty(); });
  if (pod == pods.end() || !turn.reached(attempt.startTime + std::min(timeout, turn.tuning.imagePatience)))
    return std::nullopt;
  std::string problem = fmt::format("image {} cannot be pulled; check its name, and the right to read it: {}",
                                    pod->unpullable, pod->trouble);
  for (const PoolSight& sight : turn.seen.pools) {
    const planner::Pool& pool = sight.book->pool();
    if (turn.spec.needsOn(pool.accelerator).images ==
            turn.spec.needsOn(attempt.placement.accelerator).images &&
        turn.spec.request(pool.family())) {
      turn.avoid(pool.name, turn.tuning.mostBackoff, problem, "ImagePullFailed");
    }
  }
  return problem;
}

std::optional<std::string> overdueStart(JobTurn& turn, const api::Attempt& attempt,
                                        const std::vector<PodView>& pods, Duration timeout) {
  if (!turn.reached(attempt.startTime + timeout)) return std::nullopt;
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
  if (problem.empty() && !turn.reached(attempt.startTime + kTimeoutsForQuietPods * timeout))
    return std::nullopt;
  if (problem.empty())
    problem =
        "its containers had not started; \"kubectl describe pods\" shows if a volume or an image is at fault";
  const Duration waited = turn.now - attempt.startTime;
  problem = fmt::format("after {}, {}", formatDuration(waited), problem);
  turn.avoid(attempt.placement.pool, 3 * waited, problem);
  return problem;
}

// Why the attempt cannot start, if it should be given up now.
std::optional<std::string> startProblem(JobTurn& turn, const api::Attempt& attempt,
                                        const std::vector<PodView>& pods) {
  if (auto lost = lostNode(turn, attempt)) return lost;
  if (auto refused = refusedGang(turn, attempt)) return refused;
  const Duration timeout = turn.pool(attempt.placement.pool)->book->pool().spec.provisionTimeout;
  if (auto image = unpullableImage(turn, attempt, pods, timeout)) return image;
  return overdueStart(turn, attempt, pods, timeout);
}

}  // namespace

void seeThroughStart(JobTurn& turn, api::Attempt& attempt, const std::vector<PodView>& pods) {
  attempt.gangComplete = attempt.gangComplete || std::ssize(pods) >= attempt.placement.nodes;
  if (attempt.gangComplete && std::ranges::all_of(pods, &PodView::started)) {
    attempt.runningTime = turn.now;
    std::erase_if(turn.status.avoid,
                  [&](const api::AvoidedPool& each) { return each.pool == attempt.placement.pool; });
    turn.tell("Started",
              fmt::format("Attempt {} is running on {}", attempt.number, describe(attempt.placement)));
  } else if (auto problem = startProblem(turn, attempt, pods)) {
    turn.stopAttempt(api::AttemptEnd::NotStarted, std::move(*problem));
  }
}

}  // namespace trimtab::lifecycle
