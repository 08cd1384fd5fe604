#include "tests/invariants/auditor.h"

#include <algorithm>

#include <fmt/core.h>

#include "tests/invariants/referee.h"

namespace trimtab::invariants {
namespace {

// Long enough for a lost node's pods to be collected, and for a resting pool to be looked at.
constexpr Duration kTimeToCatchUp = 4min;
constexpr Money kRounding{1000};

int chipsOfAttemptsOn(const Truth& truth, const Machine& machine) {
  int chips = 0;
  for (const auto& [uid, job] : truth.jobs) {
    const api::Attempt* live = job.stored->status.live();
    if (live != nullptr && std::ranges::count(live->nodeNames, machine.name) > 0)
      chips += live->placement.chipsPerPod();
  }
  return std::min(chips, truth.pools.at(machine.pool).facts.chipsPerNode);
}

// Other people's pods pay for their own chips. Only a pool that Trimtab resizes shows its booting VMs.
HourlyRate billOf(const Truth& truth) {
  HourlyRate bill;
  for (const Machine& machine : truth.machines) {
    const planner::Pool& pool = truth.pools.at(machine.pool).facts;
    const bool booting = machine.vm == Machine::Vm::Booting && pool.spec.scaling == api::Scaling::Operator;
    int chips = machine.node || booting ? pool.chipsPerNode : 0;
    for (const Pod& pod : truth.pods) {
      if (pod.kind == Pod::Kind::Foreign && pod.view.node == machine.name) chips -= pod.chips;
    }
    // A job that is starting pays for its chips even if another pod has got in ahead of its own.
    bill += pool.rateFor(std::max(chips, machine.node ? chipsOfAttemptsOn(truth, machine) : 0));
  }
  return bill;
}

}  // namespace

void Auditor::audit(Truth& truth, Duration clearSighted) {
  auditRates(truth, clearSighted);
  for (auto& [name, job] : truth.jobs) auditJob(truth, job);
}

void Auditor::auditRates(const Truth& truth, Duration clearSighted) {
  HourlyRate charged;
  for (const auto& [name, job] : truth.jobs) charged += job.stored->status.cost.meter.rate;
  for (const auto& [name, pool] : truth.pools) charged += pool.stored->status.idleMeter.rate;
  const HourlyRate bill = billOf(truth);
  if (std::exchange(bill_, bill) != bill || charged == bill) agreedAt_ = truth.now;
  if (std::min(truth.now - agreedAt_, clearSighted) > kTimeToCatchUp) {
    breach("Honest spend", fmt::format("jobs and pools are charged {}, and the machines cost {}",
                                       formatRate(charged), formatRate(bill)));
  }
}

void Auditor::auditJob(const Truth& truth, Job& modelled) {
  const api::TrainingJob& job = *modelled.stored;
  const api::JobStatus& status = job.status;
  Bounds& bounds = bounds_[job.meta.uid];
  bounds.maximum += std::exchange(modelled.heldBeforeStored, {});
  const Money spent = status.cost.meter.at(truth.now);
  if (spent + kRounding < bounds.minimum || spent > bounds.maximum + kRounding) {
    breach("Honest spend",
           fmt::format("{} is charged {}, and owes between {} and {}", job.meta.name, formatMoney(spent),
                       formatMoney(bounds.minimum), formatMoney(bounds.maximum)));
  }
  bounds.maximum += heldRate(status) * kTick;
  for (const Pod& pod : truth.pods) {
    if (pod.owner != job.meta.uid || pod.process != Pod::Process::Running) continue;
    bounds.minimum += truth.pools.at(truth.machine(pod.view.node)->pool).facts.rateFor(pod.chips) * kTick;
  }
}

}  // namespace trimtab::invariants
