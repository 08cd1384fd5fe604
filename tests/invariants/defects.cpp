#include "tests/invariants/defects.h"

#include <array>

#include <fmt/core.h>

#include "tests/invariants/referee.h"
#include "tests/support/resources.h"

namespace trimtab::invariants {
namespace {

// The bounds are written out here, so that a change to the product's own limits shows.
struct Bound {
  const char* name;
  int attempts;  // It may meet its defect this often once the other faults have stopped.
  double usd;
  const char* spec = "";
};

constexpr auto kBounds = std::to_array<Bound>({
    {"none", 0, 0},
    {"missing ConfigMap", 0, 0},
    {"missing Secret", 6, 3},
    {"missing image", 6, 3},
    {"claim that never binds", 6, 4,
     ", template: {spec: {containers: [{name: t}], volumes: [{name: v, persistentVolumeClaim: {claimName: "
     "unbound}}]}}"},
    {"pod that fits no node", 6, 4},
    {"endless init container", 1, 52, ", retries: 0"},
    {"crash", 4, 3},
    {"own limit", 4, 3},
    {"host memory", 4, 3},
    {"chip memory", 4, 12},
    {"node pressure", 6, 3},
    {"hang with no gauge", 4, 4, ", stallTimeout: 3m"},
});
static_assert(kBounds.size() == static_cast<std::size_t>(Defect::Count));

const Bound& boundOf(Defect defect) { return kBounds.at(static_cast<std::size_t>(defect)); }

Defect defectOf(const Truth& truth, const Pod& pod) {
  return pod.kind == Pod::Kind::Trainer ? truth.jobs.at(pod.owner).defect : Defect::None;
}

bool strike(Truth& truth, const std::string& uid, int attempt) {
  Job& job = truth.jobs.at(uid);
  if (std::exchange(job.struckAttempt, attempt) == attempt) return true;
  ++job.ownFailures;
  ++truth.tally[std::string("defect: ") + nameOf(job.defect)];
  if (truth.now > kStart + kStormTicks * kTick && ++job.calmStrikes > boundOf(job.defect).attempts)
    breach("Bounded loss",
           fmt::format("{} ({}) is tried for the {}th time", uid, nameOf(job.defect), job.calmStrikes));
  return true;
}

}  // namespace

const char* nameOf(Defect defect) { return boundOf(defect).name; }

api::TrainingJob jobWith(Defect defect) {
  return test::job(
      std::string(
          "gpu: {}, work: {steps: 1500, expectedRuntime: 25m}, checkpoint: {path: /d, interval: 2m}") +
      boundOf(defect).spec);
}

bool keepsUnscheduled(Truth& truth, Pod& pod) {
  const Defect defect = defectOf(truth, pod);
  if (defect != Defect::UnboundClaim && defect != Defect::Unschedulable) return false;
  if (defect == Defect::Unschedulable)
    pod.view.trouble = "0/1 nodes are available: 1 Insufficient example.com/fpga";
  return strike(truth, pod.owner, pod.view.attempt);
}

bool keepsFromStarting(Truth& truth, Pod& pod) {
  switch (defectOf(truth, pod)) {
    case Defect::MissingConfigMap:
      break;
    case Defect::MissingSecret:
      pod.view.trouble = "CreateContainerConfigError: secret \"token\" not found";
      break;
    case Defect::MissingImage:
      pod.view.trouble = "ImagePullBackOff";
      pod.view.unpullable = "typo";
      break;
    case Defect::EndlessInit:
      pod.view.initializing = true;
      pod.view.initTime = pod.boundAt;
      break;
    default:
      return false;
  }
  return strike(truth, pod.owner, pod.view.attempt);
}

bool keepsFromTraining(Truth& truth, Gang& gang) {
  const Defect defect = truth.jobs.at(gang.job).defect;
  if (defect == Defect::None) return false;
  for (Pod& pod : truth.pods) {
    // An evicted trainer saves and exits 0.
    const bool evicted = defect == Defect::OwnLimit || defect == Defect::NodePressure;
    if (gang.owns(pod) && defect != Defect::Hang) pod.exitBy(truth.now + 2 * kTick, evicted ? 0 : 1);
  }
  return strike(truth, gang.job, gang.attempt.number);
}

void reportDefect(const Truth& truth, Pod& pod) {
  const Defect defect = defectOf(truth, pod);
  core::PodView& view = pod.view;
  view.outOfMemory = defect == Defect::ChipMemory && pod.exitCode != 0;
  if (defect == Defect::HostMemory && pod.exitCode != 0) view.exitReason = "OOMKilled";
  // The kubelet gives its reason only with the pod's last status.
  if (!view.ended || pod.stoppedByShutdown) return;
  if (defect == Defect::OwnLimit)
    view.killedFor = "Evicted: Pod ephemeral local storage usage exceeds the total limit";
  if (defect == Defect::NodePressure) view.disruption = view.pressure = "Evicted";
}

void judgeLoss(const Truth& truth, const api::TrainingJob& next) {
  const Job& job = truth.jobs.at(next.meta.uid);
  if (job.defect == Defect::None) return;
  const Money spent = next.status.cost.meter.settled;
  if (spent > Money::fromUsd(boundOf(job.defect).usd))
    breach("Bounded loss",
           fmt::format("{} ({}) has spent {}", next.meta.name, nameOf(job.defect), formatMoney(spent)));

  const auto& attempts = next.status.attempts;
  if (attempts.size() < 2 || job.defect == Defect::ChipMemory) return;
  const api::Attempt& before = attempts[attempts.size() - 2];
  if (before.fault == api::Fault::Job && attempts.back().placement.hourly > before.placement.hourly)
    breach("Bounded loss",
           fmt::format("{} ({}) is tried on a dearer pool", next.meta.name, nameOf(job.defect)));
}

}  // namespace trimtab::invariants
