#include "controllers/engine.h"

#include <ctime>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "controllers/receipts.h"
#include "lifecycle/turns.h"

namespace trimtab::controllers {
namespace {

// Between two writes that only bring a job's figures up to date, whichever jobs they are.
constexpr Duration kFiguresPause = 100ms;
// Routine steps wait while this many batches do. Each holds a copy of its job, and delays any that is urgent.
constexpr std::size_t kMostQueued = 200;

// Unlike the clock's, it stands still while the thread is starved.
std::chrono::microseconds threadTime() {
  timespec spent{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
  return std::chrono::seconds(spent.tv_sec) + std::chrono::microseconds(spent.tv_nsec / 1000);
}

const char* pluralOf(const api::TrainingJob& /*job*/) { return "trainingjobs"; }
const char* pluralOf(const api::AcceleratorPool& /*pool*/) { return "acceleratorpools"; }

template <class Tracked, class Action>
void takeOutcome(Tracked& tracked, const std::vector<Action>& actions, const BatchOutcome& outcome,
                 const typename Tracked::Status& before) {
  if (outcome.storedVersion) tracked.stored(*outcome.storedVersion, currentTime());
  if (outcome.notStored) tracked.notStored(before);
  tracked.endBatch(outcome.result.has_value(), actions, currentTime());
}

}  // namespace

Engine::Engine(Connections connections, EngineOptions options)
    : to_(connections),
      options_(std::move(options)),
      cluster_(to_.client, mailbox_,
               {options_.placeholders.space, options_.namespaces, tuning_.maintenanceLead},
               {[this](const api::TrainingJob& job) {
                  to_.exporter.hide(job.meta.uid);
                  logReceipts(lastReceipts(job, currentTime()));
                },
                [this](const api::AcceleratorPool& pool) { to_.exporter.hide(pool.meta.uid); }}) {
  if (to_.profiler == nullptr) profile_ = fail("the operator has no --prometheus-url");
}

void Engine::run(const std::stop_token& stop, const Task& onSynced) {
  while (!cluster_.synced() && !stop.stop_requested()) mailbox_.runPending(kNever, stop);
  if (cluster_.synced()) onSynced();
  while (!stop.stop_requested()) {
    const auto began = std::chrono::steady_clock::now();
    pass(currentTime(), stop);
    to_.exporter.observePass(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    to_.exporter.setQueueDepth(jobWorkers_.queued() + poolWorkers_.queued());
    mailbox_.runPending(wakeAt_, stop);
  }
}

void Engine::pass(Time now, const std::stop_token& stop) {
  wakeAt_ = kNever;
  decide(now);
  sweep(now);
  readProfile(now);
  discover(now);
  readPrices(now, stop);
}

void Engine::decide(Time now) {
  Pacer& pacer = cluster_.pacer();
  const auto poolsDueAt = [&] {
    Time soonest = kNever;
    for (const auto& [uid, pool] : cluster_.pools()) {
      if (!pool.tracked.busy()) soonest = std::min(soonest, std::max(pool.dueAt, pool.tracked.retryAt()));
    }
    return soonest;
  };
  if (now >= poolsDueAt()) pacer.note(Lag::Misleading);

  if (now >= pacer.dueAt()) {
    const auto began = threadTime();
    pacer.begin();
    cluster_.takeStock(now);
    for (auto& [uid, pool] : cluster_.pools()) stepPool(pool, now);
    // Waiting jobs are stepped each time, so they count towards the cost.
    stepJobs(now);
    pacer.spent(threadTime() - began, currentTime());
  } else if (pacer.lag() != Lag::Misleading) {
    stepJobs(now);
  }
  wakeBy(pacer.dueAt());
  if (pacer.lag() == Lag::Misleading) return;
  wakeBy(poolsDueAt());
  if (roomForRoutine() > 0) wakeBy(cluster_.jobs().nextDue());
}

std::size_t Engine::roomForRoutine() const {
  return kMostQueued - std::min(kMostQueued, jobWorkers_.queued());
}

template <class Tracked, class Decision>
bool Engine::mustStore(Tracked& tracked, Decision& decision, Time now) {
  if (!tracked.hasUnstoredChanges() || decision.tentative) return false;
  if (decision.urgent) return true;
  if (!decision.reached(tracked.storedAt() + tuning_.statusInterval, now)) return false;
  if (std::is_same_v<Decision, lifecycle::PoolDecision>) return true;
  // A job keeps its place in the line through an urgent write, so the line is never longer than the jobs are
  // many.
  if (tracked.turnToStore <= tracked.storedAt())
    tracked.turnToStore = lastTurnToStore_ = std::max(lastTurnToStore_ + kFiguresPause, now);
  return decision.reached(tracked.turnToStore, now);
}

template <class Entry, class Decision, class MakeCalls>
Time Engine::carryOut(Entry& entry, Decision decision, WorkerPool& workers, MakeCalls makeCalls, Time now) {
  auto& tracked = entry.tracked;
  auto replaced = tracked.decided(std::move(decision.record));
  const auto& resource = tracked.resource();
  to_.exporter.show(resource);

  const bool store = mustStore(tracked, decision, now);
  if (decision.tentative) tracked.untold = std::exchange(decision.events, {});
  if (!decision.urgent && !decision.reached(tracked.mayActAt(decision.actions), now)) {
    decision.actions.clear();
    decision.events.clear();
  }
  if (store) decision.events.insert(decision.events.begin(), tracked.untold.begin(), tracked.untold.end());
  if (!store && decision.actions.empty() && decision.events.empty()) return decision.wakeAt;

  const api::Meta& meta = resource.meta;
  const auto calls = std::make_shared<decltype(makeCalls())>(makeCalls());
  Batch batch{.about = {api::kApiVersion, resource.kKind, meta.space, meta.name, meta.uid},
              .path = kube::pathOf(api::kApiVersion, pluralOf(resource), meta.space, meta.name),
              .resourceVersion = meta.resourceVersion,
              .events = std::move(decision.events),
              .act = [calls, actions = decision.actions] { return performAll(*calls, actions); }};
  if (store) batch.status = [status = resource.status] { return api::toJson(status); };
  if constexpr (std::is_same_v<Entry, JobEntry>)
    batch.onStored = [receipts = newReceipts(resource, replaced)] { logReceipts(receipts); };

  tracked.beginBatch();
  workers.submit([this, calls, batch = std::move(batch), actions = std::move(decision.actions),
                  before = std::move(replaced)] {
    mailbox_.post(
        [this, calls, actions, before, uid = batch.about.uid, outcome = runBatch(to_.client, batch)] {
          if (!outcome.result && !outcome.result.failedWith(409)) to_.exporter.countError("kubernetes");
          endBatch(uid, *calls, actions, outcome, before);
        });
  });
  return decision.wakeAt;
}

void Engine::endBatch(const std::string& uid, const JobCalls& calls,
                      const std::vector<lifecycle::JobAction>& actions, const BatchOutcome& outcome,
                      const api::JobStatus& before) {
  JobEntry* entry = cluster_.jobs().find(uid);
  if (entry == nullptr) return;
  if (calls.podCheck) entry->podCheck = calls.podCheck;
  if (calls.limit) entry->limit = calls.limit;
  if (calls.launch) entry->launch = calls.launch;
  cluster_.amend(*entry, [&] { takeOutcome(entry->tracked, actions, outcome, before); });
}

void Engine::endBatch(const std::string& uid, const PoolCalls& calls,
                      const std::vector<lifecycle::PoolAction>& actions, const BatchOutcome& outcome,
                      const api::PoolStatus& before) {
  if (!cluster_.pools().contains(uid)) return;
  PoolEntry& entry = cluster_.pools().at(uid);
  takeOutcome(entry.tracked, actions, outcome, before);
  entry.releases.end(actions, outcome.result.has_value());
  if (entry.tracked.catchUp()) cluster_.notePoolChange();
  if (!outcome.result || !actions.empty()) entry.dueAt = {};
  cluster_.pacer().note(Lag::Slight);
  if (!calls.cloudView) return;
  entry.cloud = calls.cloudView;
  if (!entry.cloud->error.empty() || !entry.cloud->refusal.empty()) to_.exporter.countError("cloud");
}

void Engine::stepPool(PoolEntry& entry, Time now) {
  entry.dueAt = {};
  if (entry.tracked.busy() || now < entry.tracked.retryAt()) return;
  lifecycle::PoolObservation seen = cluster_.observe(entry);
  if (to_.billing != nullptr) seen.skuPrices = &skuPrices_;
  const auto makeCalls = [&] {
    return PoolCalls{to_.client, to_.cloud,          options_.placeholders,   entry.tracked.resource().meta,
                     entry.pool, entry.placeholders, entry.spentPlaceholders, tuning_.cordonSettle};
  };
  const lifecycle::PoolDecision decision = lifecycle::step(entry.tracked.resource(), seen, tuning_, now);
  entry.dueAt = carryOut(entry, decision, poolWorkers_, makeCalls, now);
  if ((entry.tracked.busy() && entry.releases.begin(decision.actions)) ||
      lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, now) != entry.book->shortage()) {
    cluster_.rewriteBook(entry, now);
    entry.dueAt = {};
  }
}

void Engine::stepJobs(Time now) {
  std::vector<lifecycle::Player> players;
  for (JobEntry* entry : cluster_.jobs().takeDue(now, roomForRoutine())) {
    const auto decide = [this, entry, now](const std::optional<api::Placement>& allotment) {
      lifecycle::JobObservation seen = cluster_.observe(*entry, profile_);
      seen.allotment = allotment;
      return lifecycle::step(entry->tracked.resource(), seen, tuning_, now);
    };
    players.push_back(
        {decide,
         [this, entry, now](lifecycle::JobDecision decision) { accept(*entry, std::move(decision), now); },
         cluster_.priorityOf(entry->tracked.resource())});
  }
  lifecycle::takeTurns(players, cluster_.sights());
}

void Engine::accept(JobEntry& entry, lifecycle::JobDecision decision, Time now) {
  const api::TrainingJob& job = entry.tracked.resource();
  const auto before = cluster_.claimsOf(job);
  const auto makeCalls = [&] {
    JobCalls calls{to_.client, options_.placeholders.space, passedPods_, job};
    for (const lifecycle::Claim& claim : cluster_.claimsOf(job)) {
      if (const PoolEntry* pool = cluster_.poolNamed(claim.placement.pool))
        calls.pools[pool->pool.name] = pool->pool;
    }
    for (const Pod* pod : cluster_.podsOf(job.meta)) calls.pods[pod->view.name] = *pod;
    return calls;
  };
  cluster_.jobs().wake(entry, carryOut(entry, std::move(decision), jobWorkers_, makeCalls, now));
  cluster_.noteDecision(entry, before, now);
}

}  // namespace trimtab::controllers
