#include "tests/invariants/kubernetes_model.h"

#include <algorithm>

#include "tests/invariants/defects.h"
#include "tests/invariants/trainer_model.h"

namespace trimtab::invariants {
namespace {

using Process = Pod::Process;

constexpr Duration kOrphanQuarantine = 40s;
constexpr Duration kUnreachableToleration = 340s;

void controlGang(Truth& truth, Gang& gang) {
  if (gang.suspended && !gang.deleting) return;
  gang.startTime = gang.startTime.value_or(truth.now);
  gang.failed = gang.failed || gang.pastDeadline(truth.now);
  // A pod that is terminating counts as failed.
  gang.failed = gang.failed || std::ranges::any_of(truth.pods, [&](const Pod& pod) {
                  return gang.owns(pod) && (pod.view.failed || pod.view.deleteTime);
                });
  for (Pod& pod : truth.pods) {
    if (gang.owns(pod) && (gang.deleting || (gang.failed && !pod.view.ended))) deletePod(pod, truth.now);
  }
  const api::Placement& placement = gang.attempt.placement;
  const int allowed = truth.now < truth.refusalsUntil ? 1 : placement.nodes;
  for (; !gang.failed && !gang.deleting && gang.created < allowed; ++gang.created) {
    const std::string& ns = truth.jobs.at(gang.job).stored->meta.ns;
    if (!truth.quotaAdmits(ns, placement.chipsPerPod())) break;
    truth.pods.push_back({.ns = ns,
                          .owner = gang.job,
                          .chips = placement.chipsPerPod(),
                          .view = {.name = truth.newName(gang.job + "-pod"),
                                   .attempt = gang.attempt.number,
                                   .gated = true,
                                   .hasFinalizer = true,
                                   .cluster = placement.cluster}});
  }
}

void schedule(Truth& truth, Pod& pod) {
  if (keepsUnscheduled(truth, pod)) return;
  const Gang* gang = truth.gang(pod.owner, pod.view.attempt);
  const bool pinned = gang != nullptr && !truth.pools.at(gang->attempt.placement.pool).facts.traits.unpinned;
  const auto selects = [&](const Machine& machine) {
    if (pinned) return std::ranges::count(gang->attempt.nodeNames, machine.name) > 0;
    const auto isShunned = [&](const Pod& other) {
      return other.view.node == machine.name && !other.view.ended &&
             std::ranges::count(gang->shunned, std::pair(other.owner, other.view.attempt)) > 0;
    };
    if (gang != nullptr && std::ranges::any_of(truth.pods, isShunned)) return false;
    const std::string& zone = gang != nullptr ? gang->zone : pod.zone;
    return (zone.empty() || zone == machine.zone) &&
           (gang != nullptr ? machine.pool == gang->attempt.placement.pool
                            : truth.pools.at(machine.pool).stored->meta.uid == pod.owner);
  };
  // The oldest machine comes first, which is the worst choice once it is about to expire.
  for (const Machine& machine : truth.machines) {
    if (selects(machine) && tryToBind(truth, pod, machine)) return;
  }
  pod.view.trouble = "no node is available";
}

void endPod(Pod& pod, bool failed) {
  pod.view.ended = true;
  pod.view.failed = failed || pod.stoppedByShutdown;
  if (pod.stoppedByShutdown) pod.view.disruption = "TerminationByKubelet";
}

// What happens on the machine, whether or not the API server hears of it.
void runProcess(Truth& truth, Pod& pod, const Machine* machine) {
  if (machine == nullptr || !machine->alive()) {
    pod.process = Process::Lost;
    return;
  }
  const bool shuttingDown = machine->vm == Machine::Vm::ShuttingDown;
  if (shuttingDown && (pod.process == Process::Waiting || pod.process == Process::Running))
    pod.stoppedByShutdown = true;
  if (pod.process != Process::Running) return;
  if (shuttingDown || (pod.view.deleteTime && machine->heardAt == truth.now)) terminate(truth, pod);
  if (truth.now >= pod.exitAt) pod.process = Process::Exited;
}

// A container's exit shows one status update before the pod's phase, and the reason for it, do.
void syncPod(Truth& truth, Pod& pod, const Machine& machine) {
  core::PodView& view = pod.view;
  if (view.exited) {
    endPod(pod, pod.exitCode != 0);
    reportDefect(truth, pod);
  } else if (pod.process == Process::Exited) {
    view.exited = true;
    view.exitCode = pod.exitCode;
    view.exitTime = pod.exitAt;
    reportDefect(truth, pod);
  } else if (pod.process == Process::Waiting && (view.deleteTime || pod.stoppedByShutdown)) {
    endPod(pod, true);
  } else if (pod.process == Process::Waiting && !keepsFromStarting(truth, pod)) {
    view.started = truth.now >= machine.badImageUntil;
    view.trouble = view.started ? "" : "ImagePullBackOff";
    if (view.started) pod.process = Process::Running;
  }
}

void advanceBoundPod(Truth& truth, Pod& pod) {
  const Machine* machine = truth.machine(pod.view.node);
  runProcess(truth, pod, machine);
  if (machine == nullptr || !machine->node || pod.collectAt != kNever) {
    pod.collectAt = std::min(pod.collectAt, truth.now + kOrphanQuarantine);
    if (truth.now < pod.collectAt) return;
    endPod(pod, true);
    deletePod(pod, truth.now, "DeletionByPodGC");
  } else if (machine->heardAt == truth.now) {
    syncPod(truth, pod, *machine);
  } else if (truth.now >= machine->heardAt + kUnreachableToleration) {
    deletePod(pod, truth.now, "DeletionByTaintManager");
  }
}

}  // namespace

void deletePod(Pod& pod, Time now, const std::string& disruption) {
  pod.view.deleteTime = pod.view.deleteTime.value_or(now);
  if (!disruption.empty()) pod.view.disruption = disruption;
  if (pod.view.node.empty()) pod.view.ended = true;
}

bool tryToBind(Truth& truth, Pod& pod, const Machine& machine) {
  const auto& node = machine.node;
  if (!node || !node->ready || node->retiring || (node->held && pod.kind != Pod::Kind::Trainer) ||
      truth.freeChips(machine) < pod.chips)
    return false;
  pod.view.node = machine.name;
  pod.view.trouble = {};
  pod.boundAt = truth.now;
  return true;
}

void advanceKubernetes(Truth& truth) {
  for (Gang& gang : truth.gangs) controlGang(truth, gang);
  for (Pod& pod : truth.pods) {
    if (pod.view.ended || pod.view.gated) continue;
    pod.view.node.empty() ? schedule(truth, pod) : advanceBoundPod(truth, pod);
  }
  std::erase_if(truth.pods, [](const Pod& pod) {
    return pod.view.ended && !pod.view.hasFinalizer &&
           (pod.view.deleteTime || pod.kind == Pod::Kind::Foreign);
  });
  std::erase_if(truth.gangs, [&](const Gang& gang) {
    return gang.deleting && std::ranges::none_of(truth.pods, [&](const Pod& pod) { return gang.owns(pod); });
  });
}

}  // namespace trimtab::invariants
