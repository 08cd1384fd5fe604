#include "tests/invariants/run.h"

#include "base/text.h"
#include "tests/invariants/auditor.h"
#include "tests/invariants/cloud_model.h"
#include "tests/invariants/defects.h"
#include "tests/invariants/faults.h"
#include "tests/invariants/kubernetes_model.h"
#include "tests/invariants/kueue_model.h"
#include "tests/invariants/promises.h"
#include "tests/invariants/trainer_model.h"

namespace trimtab::invariants {
namespace {

// Enough for every job to run in turn on one pool, after a pool has been avoided for hours.
constexpr Duration kTimeToFinish = 12h;

// The queued pool is out of stock for this many times as long, so that some jobs give up on it.
constexpr int kLongQueue = 2;

class Run {
 public:
  Run(Scenario scenario, Truth& truth) : toCome_(std::move(scenario)), truth_(truth) {
    truth_.dice.seed(toCome_.seed);
    truth_.screens = toCome_.screens;
    createPools(truth_, toCome_.memberPools);
    for (auto& [name, pool] : truth_.pools) {
      if ((pool.facts.spec.capacity == api::Capacity::Spot && !pool.autoscaledSince) ||
          pool.facts.isFlexStart())
        pool.stockoutUntil =
            kStart + toCome_.spotStockoutTicks * kTick * (pool.facts.traits.allAtOnce ? kLongQueue : 1);
    }
  }

  void toTheEnd() {
    while (truth_.now < kStart + kStormTicks * kTick) tick();
    toCome_.faults.clear();
    toCome_.cuts.clear();
    const bool waitsOutInit = std::ranges::any_of(
        truth_.jobs, [](const auto& job) { return job.second.defect == Defect::EndlessInit; });
    const Time deadline = truth_.now + kTimeToFinish + (waitsOutInit ? 12h : 0h);
    for (std::string left; !(left = unfinishedBusiness(truth_)).empty(); tick()) {
      if (truth_.now > deadline) breach("Everything ends", left + " long after the last fault");
    }
  }

 private:
  void tick() {
    std::erase_if(toCome_.jobs, [&](const Arrival& arrival) { return submit(arrival); });
    std::erase_if(toCome_.faults, [&](const Fault& fault) { return strike(fault, truth_, ailments_); });
    std::erase_if(toCome_.cuts, [&](const LinkCut& cut) { return strike(cut, truth_, ailments_); });
    editJobs(truth_);
    advanceCloud(truth_);
    advanceKueue(truth_);
    advanceKubernetes(truth_);
    advanceTrainers(truth_);
    operate();

    const Time blindUntil = std::max(restartAt_, ailments_.handicappedUntil());
    judgeGangs(truth_, truth_.now - blindUntil);
    judgePromises(truth_, truth_.now - blindUntil);
    auditor_.audit(truth_, truth_.now - std::max(blindUntil, truth_.cloudDownUntil));
    truth_.now += kTick;
  }

  bool submit(const Arrival& arrival) {
    if (truth_.now < kStart + arrival.tick * kTick) return false;
    api::TrainingJob job =
        arrival.defect == Defect::None ? jobKinds().at(arrival.kind) : jobWith(arrival.defect);
    job.meta.uid = job.meta.name = "job" + std::to_string(truth_.jobs.size());
    job.meta.created = truth_.now;
    if (truth_.hasMember)
      job.spec.clusters = {job.meta.ns == kLimitedNamespace ? truth_.clusterOfQuotas() : "*"};
    truth_.jobs[job.meta.uid].defect = arrival.defect;
    truth_.store(std::move(job));
    return true;
  }

  void operate() {
    if (truth_.now < restartAt_) return;
    if (!operator_) operator_.emplace(truth_, ailments_);
    try {
      operator_->advance();
    } catch (const Crash&) {
      truth_.note("the operator crashed");
      operator_.reset();
      ailments_.line.callsUntilCrash.reset();
      restartAt_ = truth_.now + ailments_.downtime;
    }
  }

  Scenario toCome_;
  Truth& truth_;
  Ailments ailments_;
  std::optional<Driver> operator_;
  Time restartAt_ = kStart;
  Auditor auditor_;
};

}  // namespace

std::string play(const Scenario& scenario, Tally& tally) {
  Truth truth;
  try {
    Run(scenario, truth).toTheEnd();
  } catch (const std::logic_error& error) {
    truth.note(error.what());
    return join(truth.history, "\n");
  }
  for (const auto& [state, count] : truth.tally) tally[state] += count;
  tally["ticks"] += static_cast<int>((truth.now - kStart) / kTick);
  ++tally["runs"];
  return "";
}

}  // namespace trimtab::invariants
