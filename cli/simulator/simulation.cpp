#include "cli/simulator/simulation.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "cli/simulator/virtual_pool.h"
#include "cli/simulator/virtual_trainer.h"
#include "core/reconciler/reconciler.h"

namespace trimtab::simulator {
namespace {

using namespace core;

// A scenario ends when no job has trained for this long, which is longer than any trace's stockout.
constexpr Duration kMaxStandstill = 24h * 14;
// It also ends here, so that a job with an absurd length cannot keep the simulator busy.
constexpr Duration kHorizon = 24h * 730;

// These are the operator's defaults, except for two that only pace its calls. The simulated cloud reports
// each change by itself, so it is never polled, and its autoscaler goes by each pool's idleTimeout.
Tuning simulatedTuning(const Scenario& scenario) {
  return {.assumptions = {.unneededTime = 0s, .egress = scenario.egress},
          .statusInterval = 10min,
          .cloudInterval = kHorizon};
}

std::vector<std::string> membersOf(const Scenario& scenario) {
  std::set<std::string> names;
  for (const PoolTruth& pool : scenario.pools) {
    if (pool.manifest.spec.inMember()) names.insert(pool.manifest.spec.cluster);
  }
  return {names.begin(), names.end()};
}

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario)
      : tuning_(simulatedTuning(scenario)), reconciler_({.tuning = tuning_, .members = membersOf(scenario)}) {
    for (const std::string& member : membersOf(scenario)) reconciler_.apply(ClusterLink{}, member);
    ledger_.jobs.reserve(scenario.jobs.size());
    for (const PoolTruth& truth : scenario.pools) {
      reconciler_.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(truth.manifest)});
      poolsByName_[truth.manifest.meta.name] =
          &pools_.emplace_back(truth, scenario.refusalDelay, ledger_, reconciler_);
    }
    for (const JobTruth& truth : scenario.jobs) {
      const api::TrainingJob& job = truth.manifest;
      JobRecord& record = ledger_.jobs.emplace_back(job.meta.name, job.meta.created - kStart);
      if (job.deadline()) record.deadline = *job.deadline() - kStart;
      trainersByUid_[job.meta.uid] = &trainers_.emplace_back(truth, scenario, record, reconciler_);
      unsubmitted_.emplace(job.meta.created, &trainers_.back());
    }
  }

  Ledger run() && {
    for (Time next = now_;
         next < std::min(kStart + kHorizon, std::max(trainedAt_, lastSubmission()) + kMaxStandstill);
         next = nextEvent()) {
      now_ = next;
      submitDueJobs();
      readMetrics();
      while (advanceWorld() || operate()) {
      }
      noteProbabilities();
      if (isOver()) break;
    }
    for (VirtualPool& pool : pools_) pool.releaseAll(now_);
    for (std::size_t index = 0; index < trainers_.size(); ++index) {
      trainers_[index].advance(now_);
      ledger_.egress += ledger_.jobs[index].egress();
      if (reconciler_.cluster().jobs().find(trainers_[index].job().meta.uid) != nullptr)
        ledger_.jobs[index].status = statusOf(trainers_[index]);
    }
    return std::move(ledger_);
  }

 private:
  const api::JobStatus& statusOf(const VirtualTrainer& trainer) const {
    return reconciler_.cluster().jobs().find(trainer.job().meta.uid)->job().status;
  }

  Time lastSubmission() const { return unsubmitted_.empty() ? kStart : unsubmitted_.rbegin()->first; }

  // A job that only its owner could help ends the scenario as a finished one does.
  bool isOver() const {
    const auto stuck = [&](const VirtualTrainer* trainer) {
      const api::JobStatus& status = statusOf(*trainer);
      const api::Condition* admitted = api::findCondition(status.conditions, api::condition::kAdmitted);
      return status.phase == api::Phase::Suspended ||
             (admitted != nullptr && !admitted->holds && !trainer->running());
    };
    return unsubmitted_.empty() && std::ranges::all_of(unfinished_ | std::views::values, stuck) &&
           std::ranges::none_of(pools_, &VirtualPool::isDraining);
  }

  Time nextEvent() const {
    Time next = std::min(reconciler_.nextTick(), unsubmitted_.empty() ? kNever : unsubmitted_.begin()->first);
    for (const VirtualPool& pool : pools_) next = std::min(next, pool.nextEvent(now_));
    for (const auto& [order, trainer] : running_) next = std::min({next, trainer->nextEvent(), readAt_});
    return next;
  }

  void submitDueJobs() {
    for (; !unsubmitted_.empty() && unsubmitted_.begin()->first <= now_;
         unsubmitted_.erase(unsubmitted_.begin())) {
      VirtualTrainer* trainer = unsubmitted_.begin()->second;
      const std::size_t order = orderByUid_.size();
      unfinished_[orderByUid_[trainer->job().meta.uid] = order] = trainer;
      trainer->submit();
      trainedAt_ = now_;
    }
  }

  void readMetrics() {
    if (now_ < readAt_) return;
    readAt_ = now_ + tuning_.profileInterval;
    std::map<std::string, MetricsRead> reads;
    for (const auto& [name, cluster] : reconciler_.cluster().clusters()) reads[name].at = now_;
    for (const auto& [order, trainer] : running_) {
      reads[trainer->cluster()].samples.emplace_back(trainer->job().meta.uid,
                                                     trainer->read(now_, tuning_.assumptions.profile));
      trainedAt_ = now_;
    }
    for (auto& [cluster, read] : reads) reconciler_.apply(std::move(read), cluster);
  }

  void noteProbabilities() {
    if (now_ < noteAt_) return;
    noteAt_ = now_ + 1h;
    for (const auto& [order, trainer] : unfinished_) {
      if (!(trainer->job().deadline() > now_)) continue;
      if (const api::JobStatus& status = statusOf(*trainer); status.deadlineProbability)
        trainer->record().deadlineProbabilities.emplace_back(now_ - kStart, *status.deadlineProbability);
    }
  }

  bool advanceWorld() {
    const auto hasPod = [&](const std::string& node) {
      return std::ranges::any_of(running_, [&](const auto& each) { return each.second->runsOn(node); });
    };
    bool changed = false;
    for (VirtualPool& pool : pools_) changed = pool.advance(hasPod, now_) || changed;
    for (const auto& [order, trainer] : running_) trainer->advance(now_);
    std::erase_if(running_, [](const auto& each) { return !each.second->running(); });
    return changed;
  }

  // Every call succeeds, and takes no time. Returns whether the Reconciler had anything to do.
  bool operate() {
    if (reconciler_.nextTick() > now_) return false;
    for (const Batch& batch : reconciler_.tick(now_))
      reconciler_.complete(std::visit([&](const auto& each) { return carryOut(each); }, batch), now_);
    return true;
  }

  BatchResult stored(const auto& batch) {
    return {batch.object.meta.uid, batch.store ? std::optional(std::string()) : std::nullopt, true};
  }

  BatchResult carryOut(const JobBatch& batch) {
    BatchResult result = stored(batch);
    const api::Attempt* live = batch.object.status.live();
    const VirtualPool* pool = live != nullptr ? poolsByName_.at(live->placement.pool) : nullptr;
    const std::size_t order = orderByUid_.at(result.uid);
    VirtualTrainer* trainer = trainersByUid_.at(result.uid);
    for (const JobAction& action : batch.actions)
      trainer->perform(action, batch.object, pool, result.answers, now_);
    if (trainer->running()) running_[order] = trainer;
    if (batch.object.status.finished()) unfinished_.erase(order);
    return result;
  }

  BatchResult carryOut(const PoolBatch& batch) {
    for (const PoolAction& action : batch.actions) poolsByName_.at(batch.pool.name)->perform(action, now_);
    return stored(batch);
  }

  // No job or pool is ever deleted here, so nothing is left behind.
  static BatchResult carryOut(const CleanupBatch& batch) { return {batch.cluster}; }

  const Tuning tuning_;
  Reconciler reconciler_;
  Time now_ = kStart;
  Time readAt_;
  Time noteAt_;
  Time trainedAt_ = kStart;
  Ledger ledger_;
  std::deque<VirtualPool> pools_;
  std::map<std::string, VirtualPool*> poolsByName_;
  std::deque<VirtualTrainer> trainers_;
  std::map<std::string, VirtualTrainer*> trainersByUid_;
  std::multimap<Time, VirtualTrainer*> unsubmitted_;
  // Jobs are numbered in the order of their submission, and these two have them by that number.
  std::map<std::string, std::size_t> orderByUid_;
  std::map<std::size_t, VirtualTrainer*> unfinished_;
  std::map<std::size_t, VirtualTrainer*> running_;
};

}  // namespace

Ledger simulate(const Scenario& scenario) { return Simulation(scenario).run(); }

}  // namespace trimtab::simulator
