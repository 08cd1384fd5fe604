#include "tests/invariants/referee.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "api/names.h"
#include "tests/invariants/defects.h"
#include "tests/invariants/promises.h"

namespace trimtab::invariants {
namespace {

using api::AttemptEnd;

constexpr int kIntervalsUntilStale = 3;

bool isHeld(const Truth& truth, const Machine& machine, const api::TrainingJob& job) {
  if (!truth.pools.at(machine.pool).facts.traits.unpinned) return machine.node && machine.node->held;
  // A node that goes down takes its placeholder with it, and the watches may not have shown that yet.
  if (machine.vm != Machine::Vm::Running) return true;
  return std::ranges::any_of(truth.pods, [&](const Pod& pod) {
    return pod.view.node == machine.name &&
           (pod.kind == Pod::Kind::Placeholder ? !pod.view.deleteTime : pod.owner == job.meta.uid);
  });
}

void judgeReservationHeld(const Truth& truth, const api::TrainingJob& job, const Shown& shown) {
  const auto& reservation = job.status.reservation;
  if (!reservation || std::ssize(reservation->nodeNames) != reservation->placement.nodes)
    breach("Make before break", job.meta.name + " is stopped for a move with nowhere to go");
  for (const std::string& name : reservation->nodeNames) {
    const Machine* machine = truth.machine(name);
    // A slow write may land after the reservation has broken, and its hold has rightly been lifted.
    const bool held =
        machine != nullptr && (isHeld(truth, *machine, job) || machine->holdLiftedAt > shown.decidedAt);
    const bool lostUnseen = truth.nodeGoneAt.contains(name) && truth.nodeGoneAt.at(name) > shown.nodesAsOf;
    if (!held && !lostUnseen)
      breach("Make before break", fmt::format("{} is stopped, and {} is not held", job.meta.name, name));
  }
}

void judgeGrounds(const api::TrainingJob& job, const std::string& reason, const Shown& shown) {
  if (job.deadline() && reason.starts_with("the deadline cannot be met")) return;
  if (reason.find(" has maintenance at ") != std::string::npos ||
      reason.find(" the end of its run ") != std::string::npos)
    return;
  const auto& sample = shown.sample;
  if (!sample || !sample->stepsPerSecond || sample->attempt != job.status.attempts.back().number ||
      shown.decidedAt >= sample->at + kIntervalsUntilStale * quickTuning().profileInterval) {
    breach("Unknown is not zero",
           fmt::format("{} has no fresh reading of its attempt, yet acts as {}", job.meta.name, reason));
  }
}

void judgeMoves(const Truth& truth, const api::JobStatus& before, const api::TrainingJob& job,
                const Shown& shown) {
  const auto& reservation = job.status.reservation;
  if (reservation && reservation->placement.pool == kUnpricedPool)
    breach("Unknown is not zero", job.meta.name + " chose the pool with no price");
  const api::Attempt* live = job.status.live();
  if (live == nullptr || before.live() == nullptr || before.live()->end) return;
  // Kueue's admission renews the time of a reservation, which is no new decision.
  const bool renewed = reservation && reservation->workload && before.reservation &&
                       before.reservation->placement.sameAs(reservation->placement) &&
                       before.reservation->reason == reservation->reason;
  if (reservation && !renewed && reservation->since == shown.decidedAt)
    judgeGrounds(job, reservation->reason, shown);
  if (live->end == AttemptEnd::Moved || live->end == AttemptEnd::Paused)
    judgeGrounds(job, live->message, shown);
  if (live->end == AttemptEnd::Moved) judgeReservationHeld(truth, job, shown);
}

void tallyProgress(Tally& tally, const api::JobStatus& before, const api::JobStatus& after) {
  const api::Attempt* was = before.live();
  for (const api::Attempt& attempt : after.attempts) {
    if (was != nullptr && attempt.number == was->number && attempt.endTime)
      ++tally[fmt::format("attempt {}", api::nameOf(*attempt.end))];
    if (was != nullptr && attempt.number == was->number && attempt.endTime &&
        attempt.message.str().ends_with("the VMs are gone"))
      ++tally["ended on the cloud's word"];
    if (was != nullptr && attempt.number == was->number && attempt.end == AttemptEnd::Moved && !was->end &&
        after.reservation && after.reservation->placement.cluster != attempt.placement.cluster)
      ++tally["move to cluster " + after.reservation->placement.cluster];
    if (attempt.number >= before.nextAttempt() && attempt.placement.inMember())
      ++tally["start in the member's " + attempt.placement.pool];
    if (before.attempts.empty() || attempt.number > before.attempts.back().number)
      ++tally[attempt.placement.slices() > 1 ? "start on two slices" : "start in " + attempt.placement.pool];
  }
  if (api::findCondition(before.conditions, api::condition::kBlocked) == nullptr &&
      api::findCondition(after.conditions, api::condition::kBlocked) != nullptr)
    ++tally[api::findCondition(after.conditions, api::condition::kBlocked)->reason == "ClusterUnreachable"
                ? "job cut off"
                : "job blocked"];
}

void judgeOwner(const NodePool& pool, const Shown& shown) {
  if (pool.facts.spec.scaling != api::Scaling::Operator ||
      (pool.autoscaledSince && *pool.autoscaledSince <= shown.cloudAsOf))
    breach("One owner", fmt::format("{} is resized, which is not Trimtab's to do", pool.facts.name));
}

void judgeSoleWriter(const Truth& truth, const Gang& gang) {
  for (const Pod& pod : truth.pods) {
    if (pod.owner == gang.job && pod.view.attempt < gang.attempt.number &&
        pod.process == Pod::Process::Running) {
      breach("One writer", fmt::format("attempt {} was launched while {} of attempt {} runs",
                                       gang.attempt.number, pod.view.name, pod.view.attempt));
    }
  }
}

void judgeWholeness(const Truth& truth, const Gang& gang, Duration clearSighted) {
  const api::Placement& placement = gang.attempt.placement;
  std::set<std::string> zones;
  int started = 0;
  const Pod* lingering = nullptr;
  int quiet = 0;
  for (const Pod& pod : truth.pods) {
    if (!gang.owns(pod)) continue;
    if (!pod.view.gated && gang.created < placement.nodes)
      breach("Whole gangs", pod.view.name + " was released before all its peers existed");
    if (const Machine* machine = truth.machine(pod.view.node)) zones.insert(machine->zone);
    started += pod.view.started || pod.view.initializing ? 1 : 0;
    quiet += !pod.view.node.empty() && pod.view.trouble.empty() ? 1 : 0;
    if (!pod.view.ended && !pod.view.deleteTime && !pod.view.exited) lingering = &pod;
  }
  if (zones.size() > 1) breach("Whole gangs", gang.job + " spans zones");

  // Pods that are on their nodes and show no error may be pulling a large image, and get three timeouts.
  const int timeouts = quiet == placement.nodes ? 3 : 1;
  const Duration overdue = truth.now - gang.attempt.startTime -
                           timeouts * truth.pools.at(placement.pool).facts.spec.provisionTimeout;
  if (lingering != nullptr && started < placement.nodes && std::min(overdue, clearSighted) > kReactionTime)
    breach("Whole gangs", lingering->view.name + " is kept past provisionTimeout, with its gang not running");
}

}  // namespace

void breach(const std::string& invariant, const std::string& how) {
  throw std::logic_error(fmt::format("Breach of \"{}\": {}", invariant, how));
}

void judgeStatus(Truth& truth, const api::TrainingJob& next, const Shown& shown) {
  const Job& job = truth.jobs.at(next.meta.uid);
  const api::JobStatus& before = job.stored->status;
  if (next.status.phase == api::Phase::Succeeded && !job.trained)
    breach("True success", fmt::format("{} succeeded at step {}", next.meta.name, job.savedStep));
  if (next.status.failures > job.ownFailures)
    breach("Free preemptions", next.meta.name + " used a retry, and its trainer was not at fault");
  if (next.status.cost.meter.settled < before.cost.meter.settled)
    breach("Honest spend", "the spend of " + next.meta.name + " fell");
  judgeLoss(truth, next);
  judgeMoves(truth, before, next, shown);
  judgeAdmission(truth, next, shown);
  tallyProgress(truth.tally, before, next.status);
}

void judgeStatus(const Truth& truth, const api::AcceleratorPool& next, const Shown& /*shown*/) {
  if (next.status.idleMeter.settled < truth.pools.at(next.meta.name).stored->status.idleMeter.settled)
    breach("Honest spend", "the idle spend of " + next.meta.name + " fell");
}

void judgeRequest(const Truth& /*truth*/, const NodePool& pool, const core::AddNodes& request,
                  const Shown& shown) {
  judgeOwner(pool, shown);
  if (pool.facts.isSlice() && request.total != pool.facts.sliceHosts)
    breach("Safe removal", "part of a slice is asked for");
}

void judgeRequest(const Truth& truth, const NodePool& pool, const core::RemoveNodes& request,
                  const Shown& shown) {
  judgeOwner(pool, shown);
  // A pod that either watch has yet to show is left to the last read before the removal.
  const Time seenUpTo = std::min(shown.podsAsOf, shown.nodesAsOf);
  const auto named = [&](const std::string& node) { return std::ranges::count(request.names, node) > 0; };
  const auto isDead = [&](const std::string& node) {
    const Machine* machine = truth.machine(node);
    // A watch that is behind shows a node as down for that much longer.
    return request.dead &&
           (machine == nullptr ||
            machine->unreadyFor + (truth.now - shown.nodesAsOf) + kTick >= pool.facts.spec.provisionTimeout);
  };
  for (const Pod& pod : truth.pods) {
    if (pod.isWorkload() && named(pod.view.node) && !isDead(pod.view.node) && pod.boundAt <= seenUpTo &&
        pod.process != Pod::Process::Lost)
      breach("Safe removal", fmt::format("{} is to go from under {}", pod.view.node, pod.view.name));
  }
  for (const Machine& machine : truth.machines) {
    if (pool.facts.isSlice() && machine.pool == pool.facts.name && !machine.deleting && !named(machine.name))
      breach("Safe removal", "part of a slice is to go");
  }
}

void judgeLaunch(const Truth& truth, const api::TrainingJob& job) {
  const api::TrainingJob& stored = *truth.jobs.at(job.meta.uid).stored;
  if (job.status.live()->placement.inMember() && !stored.meta.hasFinalizer(api::kMembersFinalizer))
    breach("Nothing left in members",
           job.meta.name + " gets pods in the member, and could be deleted unseen");
}

void judgeRemoval(const Truth& truth, const Machine& machine) {
  // A job's write that gives up a lost node may still be in flight when the request for its next VM is
  // cancelled.
  if (!machine.node) return;
  for (const auto& [name, job] : truth.jobs) {
    const api::JobStatus& status = job.stored->status;
    const auto names = [&](const auto& allocation) {
      return std::ranges::count(allocation.nodeNames, machine.name) > 0;
    };
    if ((status.live() != nullptr && names(*status.live())) ||
        (status.reservation && names(*status.reservation)))
      breach("Safe removal", fmt::format("{} is removed, and {} has a claim on it", machine.name, name));
  }
}

void judgeGangs(const Truth& truth, Duration clearSighted) {
  for (const Gang& gang : truth.gangs) {
    judgeSoleWriter(truth, gang);
    judgeWholeness(truth, gang, clearSighted);
  }
}

std::string unfinishedBusiness(const Truth& truth) {
  for (const auto& [name, job] : truth.jobs) {
    // Nothing is ever bought for such a job, so it may wait for its owner for ever.
    if (job.defect == Defect::MissingConfigMap && job.stored->status.attempts.empty()) continue;
    if (!job.stored->meta.finalizers.empty()) return name + " has a finalizer";
    if (!job.stored->status.finished()) return name + " is " + api::nameOf(job.stored->status.phase);
  }
  if (!truth.workloads.empty()) return truth.workloads.front().view.name + " is still there";
  if (!truth.requests.empty()) return truth.requests.front().view.name + " is still there";
  for (const Machine& machine : truth.machines) {
    if (truth.pools.at(machine.pool).facts.spec.scaling != api::Scaling::Fixed)
      return machine.name + " is still there";
    if (machine.node && machine.node->hasHoldMarks()) return machine.name + " is still held";
  }
  for (const Pod& pod : truth.pods) {
    if (!pod.view.ended || pod.view.hasFinalizer) return pod.view.name + " is still there";
  }
  return "";
}

}  // namespace trimtab::invariants
