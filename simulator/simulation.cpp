#include "simulator/simulation.h"

#include <deque>

#include "lifecycle/turns.h"
#include "simulator/virtual_trainer.h"

namespace trimtab::simulator {
namespace {

using namespace lifecycle;

// A scenario ends when no job has trained for this long, or at the horizon.
constexpr Duration kPatience = 24h * 14;
constexpr Duration kHorizon = 24h * 730;

// The operator's defaults, but for two that only pace its calls.
Tuning simulatedTuning() { return {.statusInterval = 10min, .cloudInterval = 1h}; }

struct PoolState {
  api::AcceleratorPool resource;
  VirtualPool cloud;
  std::optional<PoolBook> book;
  std::vector<Time> preemptions;
  Time wakeAt;
};

struct JobState {
  api::TrainingJob resource;
  int priority = 0;
  VirtualTrainer trainer;
  JobObservation seen;
  Time wakeAt;
};

class Simulation {
 public:
  explicit Simulation(const Scenario& scenario) {
    ledger_.jobs.reserve(scenario.jobs.size());
    for (const PoolTruth& truth : scenario.pools) {
      PoolState& pool =
          pools_.emplace_back(truth.manifest, VirtualPool(truth, scenario.refusalDelay, ledger_));
      rewriteBook(pool);
      sights_.push_back({&*pool.book, false, &pool.resource.status.history});
    }
    for (const JobTruth& truth : scenario.jobs) {
      const api::TrainingJob& job = truth.manifest;
      JobRecord& record = ledger_.jobs.emplace_back(job.meta.name, job.meta.created - kStart);
      if (job.deadline()) record.deadline = *job.deadline() - kStart;
      unsubmitted_.emplace(job.meta.created,
                           &jobs_.emplace_back(job, truth.priority, VirtualTrainer(truth, scenario, record)));
    }
  }

  Ledger run() && {
    for (Time next = now_;
         next < std::min(kStart + kHorizon, std::max(trainedAt_, lastSubmission()) + kPatience);
         next = nextEvent()) {
      now_ = next;
      submitAndRead();
      while (advanceWorld() || stepPools() || stepJobs()) {
      }
      std::erase_if(active_, [](const JobState* job) { return job->resource.status.finished(); });
      if (isOver()) break;
    }
    for (PoolState& pool : pools_) pool.cloud.releaseAll(now_);
    for (std::size_t index = 0; index < jobs_.size(); ++index) {
      jobs_[index].trainer.advance(now_);
      ledger_.jobs[index].status = jobs_[index].resource.status;
    }
    return std::move(ledger_);
  }

 private:
  Time lastSubmission() const { return unsubmitted_.empty() ? kStart : unsubmitted_.rbegin()->first; }

  bool isOver() const {
    const auto stuck = [](const JobState* job) {
      const api::Condition* admitted =
          api::findCondition(job->resource.status.conditions, api::condition::kAdmitted);
      return job->resource.status.phase == api::Phase::Suspended ||
             (admitted != nullptr && !admitted->holds && !job->trainer.running());
    };
    return unsubmitted_.empty() && std::ranges::all_of(active_, stuck) &&
           std::ranges::none_of(pools_, [](const PoolState& pool) { return pool.cloud.isDraining(); });
  }

  Time nextEvent() const {
    Time next = unsubmitted_.empty() ? kNever : unsubmitted_.begin()->first;
    for (const PoolState& pool : pools_) next = std::min({next, pool.wakeAt, pool.cloud.nextEvent(now_)});
    for (const JobState* job : active_)
      next =
          std::min({next, job->wakeAt, job->trainer.nextEvent(), job->trainer.running() ? readAt_ : kNever});
    return next;
  }

  void submitAndRead() {
    for (; !unsubmitted_.empty() && unsubmitted_.begin()->first <= now_;
         unsubmitted_.erase(unsubmitted_.begin())) {
      active_.push_back(unsubmitted_.begin()->second);
      trainedAt_ = now_;
    }
    if (now_ < readAt_) return;
    readAt_ = now_ + tuning_.profileInterval;
    for (JobState* job : active_) {
      if (!job->trainer.running()) continue;
      job->seen.reading = job->trainer.read(now_, tuning_.assumptions.profile);
      job->wakeAt = trainedAt_ = now_;
    }
  }

  bool advanceWorld() {
    bool changed = false;
    for (PoolState& pool : pools_) {
      if (!pool.cloud.advance(*pool.book, now_)) continue;
      rewriteBook(pool);
      changed = true;
    }
    for (JobState* job : active_) {
      if (job->trainer.advance(now_)) job->wakeAt = now_;
    }
    return changed;
  }

  // Wakes the pool, and every job that is after nodes.
  void rewriteBook(PoolState& pool) {
    std::vector<Claim> claims;
    for (JobState* job : active_) {
      if (seeksNodes(job->resource.status) || isStarting(job->resource.status)) job->wakeAt = now_;
      for (Claim& claim : claimsOf(job->resource, job->priority)) {
        if (claim.placement.pool == pool.resource.meta.name) claims.push_back(std::move(claim));
      }
    }
    pool.book.emplace(pool.cloud.pool(), pool.cloud.nodes(now_), claims,
                      shortageOf(pool.resource.status, std::nullopt, now_));
    pool.wakeAt = now_;
  }

  bool stepPools() {
    bool stepped = false;
    for (PoolState& pool : pools_) {
      if (pool.wakeAt > now_) continue;
      stepped = true;
      const PoolObservation seen{&*pool.book, pool.cloud.look(now_), pool.cloud.placeholders(), 0,
                                 pool.preemptions};
      PoolDecision decision = step(pool.resource, seen, tuning_, now_);
      pool.resource.status = std::move(decision.record);
      pool.wakeAt = decision.wakeAt;
      pool.preemptions.clear();
      for (const PoolAction& action : decision.actions) pool.cloud.perform(action, now_);
      if (!decision.actions.empty() ||
          shortageOf(pool.resource.status, std::nullopt, now_) != pool.book->shortage())
        rewriteBook(pool);
    }
    return stepped;
  }

  bool stepJobs() {
    std::vector<Player> players;
    for (JobState* job : active_) {
      if (job->wakeAt > now_) continue;
      players.push_back(
          {[this, job](const std::optional<api::Placement>& allotment) { return decide(*job, allotment); },
           [this, job](JobDecision decision) { accept(*job, std::move(decision)); }, job->priority});
    }
    takeTurns(players, sights_);
    return !players.empty();
  }

  JobDecision decide(JobState& job, const std::optional<api::Placement>& allotment) {
    job.seen.pools = sights_;
    job.seen.pods = job.trainer.pods();
    job.seen.priority = job.priority;
    job.seen.allotment = allotment;
    const auto lessons =
        job.resource.status.attempts.empty() ? lessons_.find(lessonsKey(job.resource)) : lessons_.end();
    job.seen.lessons = lessons == lessons_.end() ? nullptr : &lessons->second;
    return step(job.resource, job.seen, tuning_, now_);
  }

  void accept(JobState& job, JobDecision decision) {
    const auto before = claimsOf(job.resource);
    const bool preempted = decision.record.preemptions > job.resource.status.preemptions;
    if (preempted) poolNamed(job.resource.status.live()->placement.pool).preemptions.push_back(now_);
    job.resource.status = std::move(decision.record);
    job.wakeAt = decision.actions.empty() ? decision.wakeAt : now_;
    for (const JobAction& action : decision.actions) perform(job, action);

    const auto after = claimsOf(job.resource);
    if (after == before) return;
    for (const auto* claims : {&before, &after}) {
      for (const Claim& claim : *claims) rewriteBook(poolNamed(claim.placement.pool));
    }
  }

  void perform(JobState& job, const JobAction& action) {
    const api::Attempt* live = job.resource.status.live();
    if (const auto* check = std::get_if<CheckPod>(&action)) job.seen.podCheck = PodCheck{check->targetSince};
    if (const auto* limit = std::get_if<LimitAttempt>(&action)) job.seen.limit = *limit;
    if (const auto* remember = std::get_if<Remember>(&action))
      lessons_[lessonsKey(job.resource)] = remember->lessons;
    if (std::holds_alternative<ForgetPods>(action)) job.trainer.forgetPods();
    if (std::holds_alternative<Launch>(action)) job.trainer.createPods(*live);
    if (std::holds_alternative<ReleasePods>(action))
      job.trainer.start(*live, poolNamed(live->placement.pool).cloud, now_);
    if (std::holds_alternative<StopAttempt>(action))
      job.trainer.stop(job.resource.status.attempts.back().message, now_);
  }

  PoolState& poolNamed(const std::string& name) {
    return *std::ranges::find_if(pools_,
                                 [&](const PoolState& pool) { return pool.resource.meta.name == name; });
  }

  const Tuning tuning_ = simulatedTuning();
  Time now_ = kStart;
  Time readAt_;
  Time trainedAt_ = kStart;
  Ledger ledger_;
  std::deque<PoolState> pools_;
  std::vector<PoolSight> sights_;
  std::deque<JobState> jobs_;
  std::multimap<Time, JobState*> unsubmitted_;
  std::vector<JobState*> active_;  // oldest first
  std::map<std::string, api::Lessons> lessons_;
};

}  // namespace

Ledger simulate(const Scenario& scenario) { return Simulation(scenario).run(); }

}  // namespace trimtab::simulator
