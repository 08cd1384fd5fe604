#include "controllers/engine.h"

#include <ctime>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "cloud/billing.h"
#include "controllers/discovery.h"
#include "controllers/receipts.h"
#include "lifecycle/turns.h"

namespace trimtab::controllers {
namespace {

constexpr Duration kSweepPause = 1s;
constexpr Duration kPriceLife = 24h;
// Between two writes that only bring a job's figures up to date, whichever jobs they are.
constexpr Duration kFiguresPause = 100ms;

// Unlike the clock's, it stands still while the thread is starved.
std::chrono::microseconds threadTime() {
  timespec spent{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
  return std::chrono::seconds(spent.tv_sec) + std::chrono::microseconds(spent.tv_nsec / 1000);
}

const char* pluralOf(const api::TrainingJob& /*job*/) { return "trainingjobs"; }
const char* pluralOf(const api::AcceleratorPool& /*pool*/) { return "acceleratorpools"; }

template <class Tracked, class Action>
void takeOutcome(Tracked& tracked, const std::vector<Action>& actions, const BatchOutcome& outcome) {
  if (outcome.storedVersion) tracked.stored(*outcome.storedVersion, currentTime());
  if (outcome.notStored) tracked.notStored();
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
  if (pacer.lag() != Lag::Misleading) wakeBy(std::min(poolsDueAt(), cluster_.jobs().nextDue()));
}

template <class Tracked, class Decision>
bool Engine::mustStore(Tracked& tracked, Decision& decision, Time now) {
  if (!tracked.hasUnstoredChanges() || decision.tentative) return false;
  if (decision.urgent) return true;
  if (!decision.reached(tracked.storedAt() + tuning_.statusInterval, now)) return false;
  if (std::is_same_v<Decision, lifecycle::PoolDecision>) return true;
  if (!tracked.turnToStore)
    tracked.turnToStore = lastTurnToStore_ = std::max(lastTurnToStore_ + kFiguresPause, now);
  return decision.reached(*tracked.turnToStore, now);
}

template <class Entry, class Decision, class MakeCalls>
Time Engine::carryOut(Entry& entry, Decision decision, WorkerPool& workers, MakeCalls makeCalls, Time now) {
  auto& tracked = entry.tracked;
  tracked.decided(std::move(decision.record));
  const auto& resource = tracked.resource();
  to_.exporter.show(resource);

  const bool store = mustStore(tracked, decision, now);
  if (decision.tentative) tracked.untold = std::exchange(decision.events, {});
  if (!decision.urgent && !decision.reached(tracked.mayActAt(decision.actions), now)) {
    decision.actions.clear();
    decision.events.clear();
  }
  if (store) {
    const auto earlier = std::exchange(tracked.untold, {});
    decision.events.insert(decision.events.begin(), earlier.begin(), earlier.end());
  }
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
    batch.onStored = [receipts = newReceipts(resource, tracked.storedStatus())] { logReceipts(receipts); };

  tracked.beginBatch();
  workers.submit([this, calls, batch = std::move(batch), actions = std::move(decision.actions)] {
    mailbox_.post([this, calls, actions, uid = batch.about.uid, outcome = runBatch(to_.client, batch)] {
      if (!outcome.result && !outcome.result.failedWith(409)) to_.exporter.countError("kubernetes");
      endBatch(uid, *calls, actions, outcome);
    });
  });
  return decision.wakeAt;
}

void Engine::endBatch(const std::string& uid, const JobCalls& calls,
                      const std::vector<lifecycle::JobAction>& actions, const BatchOutcome& outcome) {
  JobEntry* entry = cluster_.jobs().find(uid);
  if (entry == nullptr) return;
  if (calls.podCheck) entry->podCheck = calls.podCheck;
  if (calls.limit) entry->limit = calls.limit;
  if (calls.launch) entry->launch = calls.launch;
  cluster_.amend(*entry, [&] { takeOutcome(entry->tracked, actions, outcome); });
}

void Engine::endBatch(const std::string& uid, const PoolCalls& calls,
                      const std::vector<lifecycle::PoolAction>& actions, const BatchOutcome& outcome) {
  if (!cluster_.pools().contains(uid)) return;
  PoolEntry& entry = cluster_.pools().at(uid);
  takeOutcome(entry.tracked, actions, outcome);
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
  for (JobEntry* entry : cluster_.jobs().takeDue(now)) {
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
  cluster_.noteDecision(entry, before);
}

bool Engine::begin(Time& at, Time now) {
  const bool due = now >= at;
  if (due) at = kNever;
  wakeBy(at);
  return due;
}

void Engine::sweep(Time now) {
  const Leftovers& leftovers = cluster_.leftovers();
  if (leftovers.pods.empty() && leftovers.nodes.empty()) return;
  if (!begin(sweepAt_, now)) return;
  jobWorkers_.submit([this, leftovers] {
    const auto report = [](const Result<>& done) {
      if (!done) log::warning("cannot clean up after a deleted job or pool: {}", done.error().message);
    };
    for (const Pod& pod : leftovers.pods)
      report(dropOutcomeFinalizer(to_.client, pod.space, pod.view.name, pod.uid));
    for (const std::string& node : leftovers.nodes) {
      report(setHold(to_.client, node, false));
      report(setRetiring(to_.client, node, false));
    }
    mailbox_.post([this] { sweepAt_ = currentTime() + kSweepPause; });
  });
}

void Engine::readProfile(Time now) {
  if (to_.profiler == nullptr || !begin(profileAt_, now)) return;
  std::set<std::string> stepMetrics;
  for (const auto& [uid, entry] : cluster_.jobs().all()) {
    const api::TrainingJob& job = entry.tracked.resource();
    if (job.errors.empty() && job.status.live() != nullptr) stepMetrics.insert(job.spec.progress.metric);
  }
  profileWorker_.submit([this, stepMetrics, now] {
    mailbox_.post([this, now, profile = to_.profiler->read(stepMetrics, now)]() mutable {
      if (profile) {
        to_.exporter.countProfile(now);
      } else {
        to_.exporter.countError("prometheus");
        if (profile_) log::warning("{}", profile.error().message);
      }
      profile_ = std::move(profile);
      profileAt_ = now + tuning_.profileInterval;
      cluster_.jobs().wakeEach([](const api::JobStatus& status) { return !status.finished(); });
    });
  });
}

void Engine::discover(Time now) {
  if (options_.discover.empty() || !begin(discoverAt_, now)) return;
  surveyWorker_.submit([this, fromLabels = cluster_.nodePools()] {
    if (const auto done = discoverPools(to_.client, to_.cloud, fromLabels, options_.discover); !done) {
      to_.exporter.countError("cloud");
      log::warning("{}", done.error().message);
    }
    mailbox_.post(
        [this] { discoverAt_ = currentTime() + lifecycle::kRestingIntervals * tuning_.cloudInterval; });
  });
}

void Engine::readPrices(Time now, const std::stop_token& stop) {
  if (to_.billing == nullptr || !begin(pricesAt_, now)) return;
  surveyWorker_.submit([this, now, stop] {
    mailbox_.post([this, now, prices = cloud::readSkuPrices(*to_.billing, planner::skusOfInterest(), stop)] {
      pricesAt_ = currentTime() + (prices ? kPriceLife : tuning_.mostBackoff);
      if (prices) {
        skuPrices_ = {*prices, formatDate(now)};
      } else {
        to_.exporter.countError("cloud");
        log::warning("{}", prices.error().message);
      }
    });
  });
}

}  // namespace trimtab::controllers
