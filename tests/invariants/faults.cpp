#include "tests/invariants/faults.h"

#include <algorithm>

#include "tests/invariants/cloud_model.h"
#include "tests/invariants/kubernetes_model.h"
#include "tests/invariants/kueue_model.h"

namespace trimtab::invariants {
namespace {

using Cue = Fault::Cue;
using Kind = Fault::Kind;

constexpr int kMaxCallsBeforeCrash = 6;
constexpr int kMaxTicksBehind = 12;
constexpr Duration kMinMaintenanceNotice = 1min;
constexpr Duration kTimeToRaiseBudget = 2min;

bool isAt(Cue cue, const api::JobStatus& status) {
  const api::Attempt* live = status.live();
  if (cue == Cue::Securing) return status.reservation.has_value();
  if (cue == Cue::Starting) return live != nullptr && !live->runningTime;
  if (cue == Cue::Stopping) return live != nullptr && live->end;
  return cue == Cue::AnyTime && !status.finished();
}

class Strike {
 public:
  Strike(const Fault& fault, Truth& truth, Ailments& ailments)
      : fault_(fault), truth_(truth), ailments_(ailments), until_(truth.now + fault.ticks * kTick) {}

  bool run() {
    findVictims();
    if (fault_.cue == Cue::Retiring ? machine_ == nullptr : job_ == nullptr) return false;
    const Lag lag{(1 + fault_.victim % kMaxTicksBehind) * kTick, until_};
    switch (fault_.kind) {
      case Kind::GracefulPreemption:
      case Kind::AbruptPreemption:
      case Kind::Partition:
      case Kind::BadImage:
      case Kind::Stockout:
      case Kind::Maintenance:
      case Kind::ForeignPod:
        return machine_ != nullptr && strikeMachine(*machine_);
      case Kind::Eviction:
      case Kind::PodDeletion:
      case Kind::TrainerFailure:
        return pod_ != nullptr && strikePod(*pod_);
      case Kind::KueueEviction:
        return evictWorkload(truth_, fault_.victim);
      case Kind::Suspend:
        if (job_ != nullptr) job_->suspendedUntil = until_;
        return job_ != nullptr;
      case Kind::PodRefusals:
        truth_.refusalsUntil = until_;
        break;
      case Kind::CloudOutage:
        truth_.cloudDownUntil = until_;
        break;
      case Kind::AutoscalingOn: {
        auto& since = truth_.pools.at(kHandedOverPool).autoscaledSince;
        since = since.value_or(truth_.now);
        break;
      }
      case Kind::PodWatchLag:
        ailments_.pods = lag;
        break;
      case Kind::NodeWatchLag:
        ailments_.nodes = lag;
        break;
      case Kind::ResourceWatchLag:
        ailments_.resources = lag;
        break;
      case Kind::ApiErrors:
        ailments_.line.failingUntil = std::max(ailments_.line.failingUntil, until_);
        break;
      case Kind::SlowCalls:
        ailments_.slowUntil = std::max(ailments_.slowUntil, until_);
        break;
      case Kind::Crash:
        ailments_.line.callsUntilCrash = fault_.victim % kMaxCallsBeforeCrash;
        ailments_.downtime = fault_.ticks % 2 == 0 ? kTick : fault_.ticks * kTick / 2;
        break;
      default:
        ailments_.samples = fault_.kind;
        ailments_.samplesUntil = until_;
    }
    return true;
  }

 private:
  template <class Item>
  Item* pick(const std::vector<Item*>& items) const {
    return items.empty() ? nullptr : items[static_cast<std::size_t>(fault_.victim) % items.size()];
  }

  bool concerns(const Machine& machine) const {
    if (!machine.node) return false;
    if (fault_.cue == Cue::Retiring)
      return machine.node->retiring || !truth_.pools.at(machine.pool).stored->status.idleNodes.empty();
    if (job_ == nullptr) return false;
    const api::JobStatus& status = job_->stored->status;
    if (status.reservation) return status.reservation->placement.pool == machine.pool;
    return status.live() != nullptr && std::ranges::count(status.live()->nodeNames, machine.name) > 0;
  }

  void findVictims() {
    std::vector<Job*> jobs;
    for (auto& [uid, job] : truth_.jobs) {
      if (isAt(fault_.cue, job.stored->status)) jobs.push_back(&job);
    }
    job_ = pick(jobs);
    std::vector<Machine*> machines;
    for (Machine& machine : truth_.machines) {
      if (concerns(machine)) machines.push_back(&machine);
    }
    machine_ = pick(machines);
    std::vector<Pod*> pods;
    for (Pod& pod : truth_.pods) {
      if (job_ != nullptr && pod.owner == job_->stored->meta.uid && !pod.view.ended) pods.push_back(&pod);
    }
    pod_ = pick(pods);
  }

  bool strikeMachine(Machine& machine) {
    if (fault_.kind == Kind::ForeignPod) return addForeignPod(machine);
    if (fault_.kind == Kind::Partition) {
      machine.cutOffUntil = until_;
    } else if (fault_.kind == Kind::BadImage) {
      machine.badImageUntil = until_;
    } else if (fault_.kind == Kind::Maintenance) {
      if (machine.node->maintenanceAt) return false;
      machine.node->maintenanceAt = until_ + kMinMaintenanceNotice;
      machine.maintenanceAnnouncedAt = truth_.now;
    } else if (fault_.kind == Kind::Stockout) {
      truth_.pools.at(machine.pool).stockoutUntil = until_;
    } else {
      // On on-demand capacity, this is host maintenance or a host error.
      preempt(truth_, machine, fault_.kind == Kind::GracefulPreemption);
    }
    return true;
  }

  bool addForeignPod(const Machine& machine) {
    Pod pod{.kind = Pod::Kind::Foreign,
            .chips = fault_.ticks % 3 * 2,
            .view = {.name = truth_.newName("foreign"), .cluster = truth_.clusterOf(machine.pool)},
            .exitAt = until_};
    if (!tryToBind(truth_, pod, machine)) return false;
    truth_.pods.push_back(std::move(pod));
    return true;
  }

  bool strikePod(Pod& pod) {
    if (fault_.kind != Kind::TrainerFailure) {
      deletePod(pod, truth_.now, fault_.kind == Kind::Eviction ? "EvictionByEvictionAPI" : "");
      return true;
    }
    if (pod.process != Pod::Process::Running || pod.exitAt != kNever) return false;
    pod.exitBy(truth_.now, 1);
    ++job_->ownFailures;
    return true;
  }

  const Fault& fault_;
  Truth& truth_;
  Ailments& ailments_;
  Time until_;
  Job* job_ = nullptr;
  Machine* machine_ = nullptr;
  Pod* pod_ = nullptr;
};

}  // namespace

bool strike(const Fault& fault, Truth& truth, Ailments& ailments) {
  if (truth.now < kStart + fault.tick * kTick || !Strike(fault, truth, ailments).run()) return false;
  ++truth.tally[std::string("fault: ") + nameOf(fault.kind)];
  truth.note(std::string("FAULT ") + nameOf(fault.kind));
  return true;
}

bool strike(const LinkCut& cut, Truth& truth, Ailments& ailments) {
  const auto isVictim = [&](const auto& each) {
    const api::JobStatus& status = each.second.stored->status;
    return isAt(cut.cue, status) && ((status.live() != nullptr && status.live()->placement.inMember()) ||
                                     (status.reservation && status.reservation->placement.inMember()));
  };
  if (truth.now < std::max(kStart + cut.tick * kTick, truth.linkCutUntil + kTick) ||
      std::ranges::none_of(truth.jobs, isVictim))
    return false;
  truth.linkCutAt = truth.now;
  ailments.linkCutUntil = truth.linkCutUntil = truth.now + cut.ticks * kTick;
  for (Machine& machine : truth.machines) {
    const api::PoolSpec& spec = truth.pools.at(machine.pool).facts.spec;
    if (cut.losesVms && spec.inMember() && spec.scaling != api::Scaling::Fixed) deleteMachine(truth, machine);
  }
  ++truth.tally["link cut at cue " + std::to_string(static_cast<int>(cut.cue))];
  truth.note("FAULT link cut");
  return true;
}

void editJobs(Truth& truth) {
  for (auto& [uid, job] : truth.jobs) {
    const api::JobSpec& spec = job.stored->spec;
    const bool suspends = truth.now < job.suspendedUntil;
    if (spec.goal.budget && !spec.suspend && job.stored->status.phase == api::Phase::Suspended) {
      job.outOfBudgetAt = job.outOfBudgetAt.value_or(truth.now);
    } else {
      job.outOfBudgetAt.reset();
    }
    const bool raises = job.outOfBudgetAt && truth.now >= *job.outOfBudgetAt + kTimeToRaiseBudget;
    if (spec.suspend == suspends && !raises) continue;

    api::TrainingJob edited = *job.stored;
    edited.spec.suspend = suspends;
    if (raises) {
      edited.spec.goal.budget = *spec.goal.budget * 2;
      job.outOfBudgetAt.reset();
      ++truth.tally["budget raised"];
    }
    truth.store(std::move(edited));
  }
}

}  // namespace trimtab::invariants
