#include "tests/invariants/promises.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/state/job_state.h"
#include "tests/invariants/scenario.h"

namespace trimtab::invariants {
namespace {

bool isUrgent(const api::TrainingJob& job) { return job.spec.priorityClassName == kUrgent; }

const std::vector<std::string>& claimOf(const api::JobStatus& status) {
  static const std::vector<std::string> kNone;
  return status.queued ? status.queued->nominatedNodes : kNone;
}

// A job that is expected to be gone in time may use claimed chips.
bool delays(const api::JobStatus& taker, const api::Attempt& attempt, const api::Queued& claim) {
  const auto claimed = [&](const std::string& node) {
    return std::ranges::count(claim.nominatedNodes, node) > 0;
  };
  return std::ranges::any_of(attempt.nodeNames, claimed) &&
         !(taker.progress.eta && taker.progress.eta <= claim.backfillUntil);
}

// An urgent job that leaves the queue may do so in a write that is still in flight, or that never lands.
void judgePriority(Truth& truth, const api::TrainingJob& next, const Shown& shown) {
  Job& job = truth.jobs.at(next.meta.uid);
  const api::JobStatus& before = job.stored->status;
  if (claimOf(next.status) != claimOf(before)) job.queuedAt = truth.now;
  if (isUrgent(next)) {
    if (next.status.queued && !before.queued) ++truth.tally["urgent job queued"];
    if (!claimOf(before).empty() && claimOf(next.status) == claimOf(before) && job.overtakenAt &&
        shown.decidedAt > *job.overtakenAt)
      breach("Priority", "a job of lower priority took chips that " + next.meta.name + " had claimed");
    job.overtakenAt.reset();
    return;
  }
  const api::Attempt* live = next.status.live();
  if (live == nullptr || live->number < before.nextAttempt()) return;
  const Time reservedAt = before.reservation ? before.reservation->since : shown.decidedAt;
  for (auto& [uid, other] : truth.jobs) {
    const auto& waiting = other.stored->status.queued;
    if (isUrgent(*other.stored) && waiting && delays(next.status, *live, *waiting) &&
        std::max(other.queuedAt, other.reservingAt) < reservedAt)
      other.overtakenAt = shown.decidedAt;
  }
}

void judgeDisplacement(Truth& truth, const api::TrainingJob& victim) {
  const api::Attempt* live = victim.status.live();
  const api::Attempt* before = truth.jobs.at(victim.meta.uid).stored->status.live();
  if (live == nullptr || live->end != api::AttemptEnd::Displaced || (before != nullptr && before->end))
    return;
  ++truth.tally[live->displacedBy.empty() ? "stopped for Kueue" : "stopped for another job"];
  if (live->displacedBy.empty()) return;
  const api::TrainingJob& other = *truth.jobs.at(live->displacedBy).stored;
  if (!victim.spec.checkpoint || live->workload || !other.spec.mayPreempt || isUrgent(victim) ||
      !(isUrgent(other) || other.deadline()))
    breach("Fair preemption", fmt::format("{} may not displace {}", other.meta.name, victim.meta.name));
  if (const auto& target = other.status.reservation;
      target && !target->victims.empty() && target->since < live->startTime)
    breach("Fair preemption", fmt::format("{} is displaced twice for one reservation", victim.meta.name));
  if (std::ranges::count(other.status.attempts, victim.meta.uid, &api::Attempt::displacedBy) > 0)
    breach("Fair preemption",
           fmt::format("{} and {} displace each other", other.meta.name, victim.meta.name));
}

void judgeKueue(Truth& truth, const api::TrainingJob& job) {
  if (job.meta.ns != kQueuedNamespace) return;
  const auto hasQuota = [&](const auto& holder) {
    return holder.workload && truth.everAdmitted.contains(holder.workload->name) &&
           holder.workload->flavor == holder.placement.pool;
  };
  const auto& reservation = job.status.reservation;
  const bool buys = reservation && core::stateOf(*reservation) >= core::ReservationState::Provisioning;
  if ((buys && !hasQuota(*reservation)) || (job.status.live() != nullptr && !hasQuota(*job.status.live())))
    breach("Within Kueue's quota", job.meta.name + " gets nodes that Kueue has given it no quota for");
  if (reservation && reservation->workload && reservation->workload->pending)
    ++truth.tally["waiting in Kueue"];
}

// A job's next pods replace its present ones, so the two count once. A rank that has ended needs no quota.
int chipsPromisedTo(const Truth& truth, const api::TrainingJob& job) {
  const api::JobStatus& status = job.status;
  const api::Attempt* live = status.live();
  int present = live != nullptr && !live->end ? live->placement.chips : 0;
  for (const Pod& pod : truth.pods) {
    if (present > 0 && pod.owner == job.meta.uid && pod.view.attempt == live->number && pod.view.ended)
      present -= pod.chips;
  }
  return std::max(
      present, status.reservation && status.reservation->checked ? status.reservation->placement.chips : 0);
}

void judgeQuota(const Truth& truth, Duration clearSighted) {
  int promised = 0;
  for (const auto& [uid, job] : truth.jobs)
    promised += job.stored->meta.ns == kLimitedNamespace ? chipsPromisedTo(truth, *job.stored) : 0;
  if (promised > kQuotaChips && clearSighted > kReactionTime)
    breach("Within quota",
           fmt::format("nodes are held for {} GPUs, and the quota is {}", promised, kQuotaChips));
}

void judgeBudget(const Truth& truth, const Gang& gang, Duration clearSighted) {
  const api::TrainingJob& job = *truth.jobs.at(gang.job).stored;
  const api::Attempt* live = job.status.live();
  if (!job.spec.goal.budget || live == nullptr || live->number != gang.attempt.number || live->end ||
      !live->runningTime || std::min(clearSighted, truth.now - *live->runningTime) <= kReactionTime)
    return;
  if (!gang.activeDeadline)
    breach("Within budget", "nothing would stop " + gang.job + " if the operator died");
  if (gang.pastDeadline(truth.now) || job.status.cost.meter.at(truth.now) > *job.spec.goal.budget)
    breach("Within budget", gang.job + " was not stopped in time to save");
}

void judgeMaintenance(const Truth& truth, const Machine& machine, Duration clearSighted) {
  const Time stop = *machine.node->maintenanceAt;
  for (const auto& [uid, job] : truth.jobs) {
    const api::Attempt* live = job.stored->status.live();
    if (live == nullptr || live->end || std::ranges::count(live->nodeNames, machine.name) == 0) continue;
    const Time known = std::max({machine.maintenanceAnnouncedAt, stop - quickTuning().maintenanceLead,
                                 truth.now - clearSighted}) +
                       kReactionTime;
    if (live->startTime > known)
      breach("Maintenance", uid + " was started on " + machine.name + " just before it");
    if (job.stored->spec.checkpoint && live->runningTime && truth.now > std::max(known, stop - kReactionTime))
      breach("Maintenance", uid + " has no time left to save before " + machine.name + " stops");
  }
}

}  // namespace

void judgeAdmission(Truth& truth, const api::TrainingJob& next, const Shown& shown) {
  judgePriority(truth, next, shown);
  judgeDisplacement(truth, next);
  judgeKueue(truth, next);
  const api::JobStatus& before = truth.jobs.at(next.meta.uid).stored->status;
  const bool starts = next.status.nextAttempt() > before.nextAttempt();
  if (starts && next.spec.goal.budget && next.status.cost.meter.settled >= *next.spec.goal.budget)
    breach("Within budget", next.meta.name + " starts with its budget spent");

  const api::Attempt* live = next.status.live();
  if (live != nullptr && live->stopTime == shown.decidedAt &&
      live->message.str().find("maintenance") != std::string::npos)
    ++truth.tally["left before maintenance"];
  if (live != nullptr && live->stopTime == shown.decidedAt &&
      live->message.str().find("the end of its run") != std::string::npos)
    ++truth.tally["left before the run limit"];
  if (live != nullptr && live->stopTime == shown.decidedAt && live->end == api::AttemptEnd::Moved &&
      next.status.reservation)
    ++truth.tally["move to " + next.status.reservation->placement.pool];
  const api::Condition* placed = api::findCondition(next.status.conditions, api::condition::kPlaced);
  if (placed != nullptr && placed->message.find("ResourceQuota") != std::string::npos)
    ++truth.tally["waiting for quota"];
}

void judgePromises(const Truth& truth, Duration clearSighted) {
  judgeQuota(truth, clearSighted);
  for (const auto& [uid, job] : truth.jobs) {
    if (job.overtakenAt && std::min(clearSighted, truth.now - *job.overtakenAt) > kReactionTime)
      breach("Priority", "a job of lower priority took chips that " + uid + " has claimed");
  }
  for (const Gang& gang : truth.gangs) judgeBudget(truth, gang, clearSighted);
  for (const Machine& machine : truth.machines) {
    if (machine.node && machine.node->maintenanceAt) judgeMaintenance(truth, machine, clearSighted);
  }
}

}  // namespace trimtab::invariants
