// A job with no target: says why, and takes its place in the queue for a full pool.
#include <fmt/core.h>

#include "base/text.h"
#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using planner::Candidate;
using planner::Obstacle;
using namespace api::condition;

// Each pool's verdict once, those nearest to working first.
std::string verdicts(const planner::Ranking& ranking) {
  std::vector<std::string> pools;
  std::vector<std::string> lines;
  const std::string& first = ranking.candidates.front().rejected;
  bool unanimous = true;
  for (const Candidate& each : ranking.candidates) {
    if (std::ranges::count(pools, each.placement.pool) > 0) continue;
    pools.push_back(each.placement.pool);
    unanimous = unanimous && each.rejected == first;
    lines.push_back(fmt::format("{}: {}", each.placement.pool, each.rejected));
  }
  return unanimous && pools.size() > 1 ? "every pool: " + first : join(lines, ". ");
}

// Without this, small jobs would take each node as it came free, and a large gang would never start.
void queueForFullPool(JobTurn& turn, const planner::Ranking& ranking,
                      const std::optional<api::Queued>& before) {
  const auto full = [](const Candidate& each) { return each.obstacle == Obstacle::Unavailable && each.full; };
  auto wanted = std::ranges::find_if(ranking.candidates, [&](const Candidate& each) {
    return full(each) && before && each.placement.pool == before->pool;
  });
  if (wanted == ranking.candidates.end()) wanted = std::ranges::find_if(ranking.candidates, full);
  if (wanted == ranking.candidates.end()) return;
  const Time since = before ? before->since : turn.now;
  turn.status.queued = api::Queued{wanted->placement.pool, since,
                                   turn.reached(since + turn.tuning.queuePatience), wanted->placement.chips};
}

}  // namespace

std::string costOf(const Candidate& candidate) {
  if (candidate.speed.source == api::SpeedSource::Unknown) {
    return formatMoney(candidate.cost) + " for a nominal day of work, as spec.work gives no length";
  }
  return fmt::format("{} to finish in {}", formatMoney(candidate.cost), formatDuration(candidate.time));
}

std::string waitingReason(const planner::Ranking& ranking) {
  const auto awaited = std::ranges::find_if(ranking.candidates, [&](const Candidate& each) {
    return each.obstacle == Obstacle::Unavailable && each.placement.pool == ranking.waitFor;
  });
  return fmt::format("the deadline leaves {} of slack, so it waits for {}, which needs {}, but {}",
                     formatDuration(ranking.slack.value_or(0s)), ranking.waitFor, costOf(*awaited),
                     awaited->rejected);
}

void explainWait(JobTurn& turn, const planner::Ranking& ranking) {
  const auto queued = std::exchange(turn.status.queued, std::nullopt);
  if (turn.job.deadline() > turn.now) turn.decision.wakeBy(turn.now + turn.tuning.profileInterval);
  if (!ranking.waitFor.empty()) {
    turn.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
    const std::string why = waitingReason(ranking);
    if (turn.setCondition(kPlaced, false, "WaitingForCheaperCapacity", why))
      turn.tell("Waiting", "Waiting at no cost: " + why);
    return;
  }

  const Obstacle nearest = ranking.candidates.empty() ? Obstacle::Unfit : ranking.candidates.front().obstacle;
  const std::string message = ranking.candidates.empty()
                                  ? "there is no AcceleratorPool; create one for each node pool"
                                  : verdicts(ranking);
  if (nearest == Obstacle::OverBudget) {
    const std::string& why = ranking.candidates.front().rejected;
    if (turn.setCondition(kPlaced, false, kBudgetReached, why)) turn.warn(kBudgetReached, why);
  } else if (nearest <= Obstacle::Unavailable) {
    queueForFullPool(turn, ranking, queued);
    turn.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
    if (turn.setCondition(kPlaced, false, "WaitingForCapacity", message)) {
      turn.tell("Waiting", fmt::format("Waiting at no cost; the cheapest that fits needs {}. {}",
                                       costOf(ranking.candidates.front()), message));
    }
  } else {
    std::string reason = "NothingFits";
    if (nearest == Obstacle::NoPrice) reason = "NoPrice";
    if (nearest == Obstacle::PodRefused) {
      const auto& avoid = turn.status.avoid;
      const auto entry =
          std::ranges::find(avoid, ranking.candidates.front().placement.pool, &api::AvoidedPool::pool);
      reason = entry != avoid.end() && turn.now < entry->until && !entry->reason.empty() ? entry->reason
                                                                                         : "PodRefused";
    }
    turn.setCondition(kPlaced, false, "NotAdmitted", "see the Admitted condition");
    if (turn.setCondition(kAdmitted, false, reason, message)) turn.warn(reason, message);
  }
}

}  // namespace trimtab::lifecycle
