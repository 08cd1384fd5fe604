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
constexpr Duration kPoolsHeadStart = 5s;

std::string reasonForChoice(const planner::Ranking& ranking, const Candidate& choice) {
  std::string reason = fmt::format("{}: {}", describe(choice.placement), costOf(choice));
  const auto& all = ranking.candidates;
  if (&choice != &all.front()) {
    reason += fmt::format("; {} would cost {}, but other jobs gain more from it", all[0].placement.pool,
                          formatMoney(all[0].cost));
  } else if (all.size() > 1 && all[1].obstacle == Obstacle::None) {
    reason += fmt::format("; next best is {} at {}", describe(all[1].placement), formatMoney(all[1].cost));
  }
  for (const Obstacle obstacle : {Obstacle::TooSlow, Obstacle::Unavailable}) {
    const auto missed = std::ranges::find(all, obstacle, &Candidate::obstacle);
    if (missed == all.end() || missed->cost >= choice.cost) continue;
    reason += fmt::format("; {} would cost {}, but {}", missed->placement.pool, formatMoney(missed->cost),
                          missed->rejected);
  }
  return reason;
}

bool waitingToRetry(JobTurn& turn) {
  if (turn.status.attempts.empty() || !usesRetry(turn.status.attempts.back())) return false;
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
  const planner::Ranking& ranking = turn.rank();
  if (ranking.choice() == nullptr) return explainWait(turn, ranking);
  const Candidate& choice = turn.bid([](const Candidate& /*each*/) { return true; });
  turn.status.queued.reset();
  turn.status.target =
      api::Target{choice.placement, shorten(reasonForChoice(ranking, choice), 1000), turn.now};
  turn.decision.tentative = turn.status.attempts.empty() && turn.decision.events.empty();
  turn.startsAtOnce =
      turn.decision.tentative && choice.placement.slices() == 1 &&
      turn.pool(choice.placement.pool)->book->roomFor(turn.job.meta.uid, choice.placement).newNodes == 0;
  turn.setCondition(kPlaced, false, "Provisioning", "waiting for " + describe(choice.placement));
  turn.tell("Placed", "Chose " + turn.status.target->reason);
  if (const std::string warning = budgetWarning(turn.job, choice); !warning.empty())
    turn.warn("BudgetTooSmall", warning);
}

// The job's own pods use quota that its next ones will get, which rank() has allowed for.
bool refusedOnlyForOwnPods(const JobTurn& turn, const PodCheck& check) {
  return turn.status.live() != nullptr &&
         std::ranges::count(turn.seen.quota, check.quota, &QuotaLimit::quota) > 0;
}

void takeDryRun(JobTurn& turn, const api::Target& target) {
  const auto& check = turn.seen.podCheck;
  if (target.checked || !check || check->targetSince != target.since) return;
  if (check->refusal.empty()) {
    const auto injected = check->injected == api::Requests{} ? std::nullopt : std::optional(check->injected);
    if (std::exchange(turn.status.injected, injected) != injected) turn.rankAgain();
  } else if (!refusedOnlyForOwnPods(turn, *check)) {
    // Quota comes free by itself.
    turn.avoidAsRefused(
        target.placement.pool, check->quota.empty() ? turn.tuning.mostBackoff : turn.tuning.stockoutBackoff,
        "the pod was refused; change spec.template or the namespace's policy: " + check->refusal);
  }
}

// Otherwise the job would buy such nodes again as soon as they had gone.
void avoidUnsuitedNodes(JobTurn& turn, const api::Target& target) {
  const api::Demand demand = lifecycle::demandOf(turn.job, target.placement.accelerator, turn.seen.volumes);
  for (const std::string& pool : target.placement.pools()) {
    const PoolSight* sight = turn.pool(pool);
    if (const auto objection = sight != nullptr && target.checked && !sight->book->nodes().empty()
                                   ? sight->book->objectionTo(demand)
                                   : std::nullopt)
      turn.avoid(pool, 3 * std::max(turn.tuning.mostBackoff, turn.now - target.since), *objection,
                 "NothingFits");
  }
}

// Empty until every pool has granted its part.
std::vector<std::string> grantedNodes(const JobTurn& turn, const api::Placement& placement) {
  std::vector<std::string> names;
  for (const std::string& pool : placement.pools()) {
    const PoolSight* sight = turn.pool(pool);
    const auto part =
        sight != nullptr ? sight->book->grantedTo(turn.job.meta.uid) : std::vector<std::string>{};
    if (part.empty()) return {};
    names.insert(names.end(), part.begin(), part.end());
    if (turn.node(placement, names.front())->zone != turn.node(placement, names.back())->zone) return {};
  }
  return names;
}

// Why the target must be given up, if so.
std::optional<std::string> targetProblem(JobTurn& turn, const api::Target& target) {
  const std::string& poolName = target.placement.pool;
  takeDryRun(turn, target);
  avoidUnsuitedNodes(turn, target);
  const Candidate* candidate = turn.rank().find(target.placement);
  if (candidate == nullptr) return "the pool or the size is no longer on offer";
  const PoolSight& sight = *turn.pool(poolName);
  const api::Attempt* live = turn.status.live();
  const Duration waited = turn.now - target.since;

  // Nodes go on booting through a failed look at the cloud; and a trainer that has been stopped for this
  // target has already paid for it.
  const bool blip = candidate->obstacle == Obstacle::Unavailable && sight.cloudDown && live == nullptr;
  const bool committed =
      candidate->obstacle == Obstacle::TooSlow && !target.nodeNames.empty() && (live == nullptr || live->end);
  std::optional<std::string> problem;
  if (candidate->obstacle > Obstacle::NotWorthIt && !blip && !committed) problem = candidate->rejected;

  // The pool backs off at its timeout, which ends the wait above; this catches a wait that it cannot see.
  const Duration timeout = sight.book->pool().spec.provisionTimeout;
  const bool timedOut =
      !problem && target.nodeNames.empty() && turn.reached(target.since + timeout + kPoolsHeadStart);
  if (timedOut)
    problem = fmt::format("its nodes did not come within provisionTimeout ({})", formatDuration(timeout));
  // Or a job could go round slow failures for ever, each pool open again by the time the last has failed.
  const bool slowFailure =
      problem && candidate->obstacle == Obstacle::Unavailable && live == nullptr && waited >= timeout / 2;
  if (timedOut || slowFailure) turn.avoid(poolName, waited, *problem);
  return problem;
}

void secureTarget(JobTurn& turn) {
  api::Target& target = *turn.status.target;
  target.nodeNames = target.checked ? grantedNodes(turn, target.placement) : std::vector<std::string>{};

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
    // The books do not yet know of what admission adds.
    if (!turn.status.injected) target.nodeNames = grantedNodes(turn, target.placement);
    turn.setCondition(kAdmitted, true, "Fits", "a pool can run the job");
  }
}

void startAttempt(JobTurn& turn) {
  api::JobStatus& status = turn.status;
  const api::Target target = *std::exchange(status.target, std::nullopt);
  const int number = status.nextAttempt();
  if (status.attempts.size() >= kAttemptsKept) status.attempts.erase(status.attempts.begin());
  status.attempts.push_back({.number = number,
                             .placement = target.placement,
                             .nodeNames = target.nodeNames,
                             .reason = target.reason,
                             .startTime = turn.now,
                             .startStep = status.progress.step,
                             .limited = turn.spec.goal.budget.has_value()});
  turn.rankAgain();
  turn.setCondition(kPlaced, true, "NodesHeld", describe(target.placement));
  turn.setCondition(kProfiled, false, "WarmingUp", "the attempt has not started");
  api::removeCondition(status.conditions, kRightsized);
  api::removeCondition(status.conditions, kStalled);
}

}  // namespace

void placeJob(JobTurn& turn) {
  api::JobStatus& status = turn.status;
  for (const api::AvoidedPool& avoided : status.avoid) turn.reached(avoided.until);
  if (const char* why = turn.suspension()) {
    status.queued.reset();
    status.target.reset();
    if (status.live() == nullptr) turn.setCondition(kPlaced, false, "Suspended", why);
    return;
  }
  if (status.target) secureTarget(turn);
  if (status.live() != nullptr) return;

  if (blockedByPredecessor(turn) || waitingToRetry(turn)) {
    status.queued.reset();
    status.target.reset();
  } else if (!status.target) {
    chooseTarget(turn);
  } else if (!status.target->nodeNames.empty()) {
    startAttempt(turn);
  }
}

}  // namespace trimtab::lifecycle
