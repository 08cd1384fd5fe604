// Chooses a target for a job that is not running, secures any target's nodes, and starts an attempt on them.
#include <fmt/core.h>

#include "base/text.h"
#include "lifecycle/job_turn.h"

namespace trimtab::lifecycle {
namespace {

using planner::Candidate;
using planner::Obstacle;
using namespace api::condition;

constexpr std::size_t kAttemptsKept = 10;

std::string costOf(const Candidate& candidate) {
  if (candidate.speed.source == api::SpeedSource::Unknown) {
    return formatMoney(candidate.cost) + " for a nominal day of work, as spec.work gives no length";
  }
  return fmt::format("{} to finish in {}", formatMoney(candidate.cost), formatDuration(candidate.time));
}

std::string reasonForChoice(const planner::Ranking& ranking) {
  const Candidate& choice = *ranking.choice();
  std::string reason = fmt::format("{}: {}", describe(choice.placement), costOf(choice));
  const auto& all = ranking.candidates;
  if (all.size() > 1 && all[1].obstacle == Obstacle::None) {
    reason += fmt::format("; next best is {} at {}", describe(all[1].placement), formatMoney(all[1].cost));
  }
  const auto missed = std::ranges::find(all, Obstacle::Unavailable, &Candidate::obstacle);
  if (missed != all.end() && missed->cost < choice.cost) {
    reason += fmt::format("; {} would cost {}, but {}", missed->placement.pool, formatMoney(missed->cost),
                          missed->rejected);
  }
  return reason;
}

// Each pool's verdict once, those nearest to working first.
std::string verdicts(const planner::Ranking& ranking) {
  std::vector<std::string> pools;
  std::vector<std::string> lines;
  for (const Candidate& each : ranking.candidates) {
    if (std::ranges::count(pools, each.placement.pool) > 0) continue;
    pools.push_back(each.placement.pool);
    lines.push_back(fmt::format("{}: {}", each.placement.pool, each.rejected));
  }
  return join(lines, ". ");
}

void explainWait(JobTurn& turn, const planner::Ranking& ranking) {
  const Obstacle nearest = ranking.candidates.empty() ? Obstacle::Unfit : ranking.candidates.front().obstacle;
  const std::string message = ranking.candidates.empty()
                                  ? "there is no AcceleratorPool; create one for each node pool"
                                  : verdicts(ranking);
  if (nearest == Obstacle::Unavailable) {
    turn.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
    if (turn.setCondition(kPlaced, false, "WaitingForCapacity", message)) {
      turn.tell("Waiting", fmt::format("Waiting at no cost; the cheapest that fits needs {}. {}",
                                       costOf(ranking.candidates.front()), message));
    }
    return;
  }
  const char* reason = "NothingFits";
  if (nearest == Obstacle::NoPrice) reason = "NoPrice";
  if (nearest == Obstacle::PodRefused) reason = "PodRefused";
  turn.setCondition(kPlaced, false, "NotAdmitted", "see the Admitted condition");
  if (turn.setCondition(kAdmitted, false, reason, message)) turn.warn(reason, message);
}

bool waitingToRetry(JobTurn& turn) {
  if (turn.status.attempts.empty() || turn.status.attempts.back().end != api::AttemptEnd::Failed)
    return false;
  const Time retry = *turn.status.attempts.back().endTime +
                     doubling(turn.tuning.retryDelay, turn.status.failures, turn.tuning.mostBackoff);
  if (turn.reached(retry)) return false;
  turn.setCondition(kPlaced, false, "WaitingToRetry",
                    "the trainer failed, and is restarted at " + formatTime(retry));
  return true;
}

bool blockedByPredecessor(JobTurn& turn) {
  if (turn.seen.predecessors.empty()) {
    api::removeCondition(turn.status.conditions, kBlocked);
    return false;
  }
  turn.setCondition(
      kBlocked, true, "EarlierJobRunning",
      fmt::format("pod {} of a deleted job with this name may still write the checkpoint; it must end first",
                  turn.seen.predecessors.front()));
  return true;
}

void chooseTarget(JobTurn& turn) {
  const planner::Ranking ranking = turn.rank();
  const Candidate* choice = ranking.choice();
  if (choice == nullptr) return explainWait(turn, ranking);
  turn.status.target = api::Target{choice->placement, shorten(reasonForChoice(ranking), 1000), turn.now};
  turn.setCondition(kPlaced, false, "Provisioning", "waiting for " + describe(choice->placement));
  turn.tell("Placed", "Chose " + turn.status.target->reason);
}

// Why the target must be given up, if so.
std::optional<std::string> targetProblem(JobTurn& turn, const api::Target& target) {
  const std::string& poolName = target.placement.pool;
  const auto& check = turn.seen.podCheck;
  if (!target.checked && check && check->targetSince == target.since && !check->refusal.empty()) {
    turn.avoid(poolName, true,
               "the pod was refused; change spec.template or the namespace's policy: " + check->refusal);
  }
  const planner::Ranking ranking = turn.rank();
  const Candidate* candidate = ranking.find(target.placement);
  if (candidate == nullptr) return "the pool or the size is no longer on offer";
  if (candidate->obstacle > Obstacle::NotWorthIt) return candidate->rejected;

  // The pool backs off at its timeout, which ends the wait above; this catches a wait that it cannot see.
  const Duration timeout = turn.pool(poolName)->book->pool().spec.provisionTimeout;
  if (!target.nodeNames.empty() || !turn.reached(target.since + timeout + turn.tuning.cloudInterval))
    return std::nullopt;
  std::string problem =
      fmt::format("its nodes did not come within provisionTimeout ({})", formatDuration(timeout));
  turn.avoid(poolName, false, problem);
  return problem;
}

void secureTarget(JobTurn& turn) {
  api::Target& target = *turn.status.target;
  const PoolSight* sight = turn.pool(target.placement.pool);
  target.nodeNames.clear();
  if (sight != nullptr && target.checked) target.nodeNames = sight->book->grantedTo(turn.job.meta.uid);

  if (const auto problem = targetProblem(turn, target)) {
    turn.warn("TargetDropped",
              fmt::format("Gave up on {}{}: {}", describe(target.placement),
                          turn.status.live() != nullptr ? " and kept the current placement" : "", *problem));
    turn.status.target.reset();
    return;
  }
  const auto& check = turn.seen.podCheck;
  if (!target.checked && check && check->targetSince == target.since) {
    target.checked = true;
    target.nodeNames = sight->book->grantedTo(turn.job.meta.uid);
    turn.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
  }
}

void startAttempt(JobTurn& turn) {
  api::JobStatus& status = turn.status;
  const api::Target target = *std::exchange(status.target, std::nullopt);
  const int number = status.attempts.empty() ? 1 : status.attempts.back().number + 1;
  if (status.attempts.size() >= kAttemptsKept) status.attempts.erase(status.attempts.begin());
  status.attempts.push_back({.number = number,
                             .placement = target.placement,
                             .nodeNames = target.nodeNames,
                             .reason = target.reason,
                             .startTime = turn.now,
                             .startStep = status.progress.step});
  turn.setCondition(kPlaced, true, "NodesHeld", describe(target.placement));
  turn.setCondition(kProfiled, false, "WarmingUp", "the attempt has not started");
  api::removeCondition(status.conditions, kRightsized);
}

}  // namespace

void placeJob(JobTurn& turn) {
  api::JobStatus& status = turn.status;
  std::erase_if(status.avoid, [&](const api::AvoidedPool& avoided) { return turn.reached(avoided.until); });
  if (turn.spec.suspend) {
    status.target.reset();
    if (status.live() == nullptr) turn.setCondition(kPlaced, false, "Suspended", "spec.suspend is set");
    return;
  }
  if (status.target) secureTarget(turn);
  if (status.live() != nullptr) return;

  if (blockedByPredecessor(turn) || waitingToRetry(turn)) {
    status.target.reset();
  } else if (!status.target) {
    chooseTarget(turn);
  } else if (!status.target->nodeNames.empty()) {
    startAttempt(turn);
  }
}

}  // namespace trimtab::lifecycle
