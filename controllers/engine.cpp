#include "controllers/engine.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "cloud/billing.h"
#include "controllers/batch.h"
#include "controllers/discovery.h"
#include "controllers/receipts.h"
#include "lifecycle/turns.h"

namespace trimtab::controllers {
namespace {

constexpr Duration kSweepPause = 1s;
constexpr Duration kPriceLife = 24h;

const char* pluralOf(const api::TrainingJob& /*job*/) { return "trainingjobs"; }
const char* pluralOf(const api::AcceleratorPool& /*pool*/) { return "acceleratorpools"; }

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
  cluster_.refresh(now);
  const auto free = [&](const auto& tracked) {
    if (now < tracked.retryAt()) wakeBy(tracked.retryAt());
    return !tracked.busy() && now >= tracked.retryAt();
  };

  for (auto& [uid, pool] : cluster_.pools()) {
    if (!free(pool.tracked)) continue;
    stepPool(pool, now);
    wakeBy(pool.tracked.wakeAt);
  }

  std::vector<JobEntry*> due;
  for (auto& [uid, job] : cluster_.jobs()) {
    if (free(job.tracked) &&
        (now >= job.tracked.wakeAt || lifecycle::seeksNodes(job.tracked.resource().status)))
      due.push_back(&job);
  }
  std::ranges::sort(due, {}, [](const JobEntry* job) {
    return std::tie(job->tracked.resource().meta.created, job->tracked.resource().meta.name);
  });
  stepJobs(due, now);
  for (auto& [uid, job] : cluster_.jobs()) {
    if (free(job.tracked)) wakeBy(job.tracked.wakeAt);
  }

  sweep(now);
  readProfile(now);
  discover(now);
  readPrices(now, stop);
}

template <class Entry, class Decision, class MakeCalls>
void Engine::carryOut(std::map<std::string, Entry>& entries, Entry& entry, Decision decision,
                      WorkerPool& workers, MakeCalls makeCalls, Time now) {
  auto& tracked = entry.tracked;
  tracked.decided(std::move(decision.record));
  const auto& resource = tracked.resource();
  to_.exporter.show(resource);

  const bool store = tracked.hasUnstoredChanges() &&
                     (decision.urgent || decision.reached(tracked.storedAt() + tuning_.statusInterval, now));
  if (!decision.urgent && !decision.reached(tracked.mayActAt(decision.actions), now)) {
    decision.actions.clear();
    decision.events.clear();
  }
  tracked.wakeAt = decision.wakeAt;
  if (!store && decision.actions.empty() && decision.events.empty()) return;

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
  workers.submit([this, &entries, batch, calls, store, actions = std::move(decision.actions)] {
    mailbox_.post([this, &entries, calls, store, actions, uid = batch.about.uid,
                   outcome = runBatch(to_.client, batch)] {
      if (!outcome.result && !outcome.result.failedWith(409)) to_.exporter.countError("kubernetes");
      if (!entries.contains(uid)) return;
      auto& finished = entries.at(uid);
      if (outcome.storedVersion) finished.tracked.stored(*outcome.storedVersion, currentTime());
      if (store && !outcome.storedVersion) finished.tracked.notStored();
      finished.tracked.endBatch(outcome.result.has_value(), actions, currentTime());
      finished.tracked.wakeAt = {};
      takeAnswer(finished, *calls, actions, outcome.result.has_value());
    });
  });
}

void Engine::takeAnswer(JobEntry& entry, const JobCalls& calls,
                        const std::vector<lifecycle::JobAction>& /*actions*/, bool /*succeeded*/) {
  if (calls.podCheck) entry.podCheck = calls.podCheck;
  if (calls.limit) entry.limit = calls.limit;
  if (calls.launchRefusal) entry.launchRefusal = calls.launchRefusal;
}

void Engine::takeAnswer(PoolEntry& entry, const PoolCalls& calls,
                        const std::vector<lifecycle::PoolAction>& actions, bool succeeded) {
  entry.releases.end(actions, succeeded);
  if (!calls.cloudView) return;
  entry.cloud = calls.cloudView;
  if (!entry.cloud->error.empty() || !entry.cloud->refusal.empty()) to_.exporter.countError("cloud");
}

void Engine::stepPool(PoolEntry& entry, Time now) {
  lifecycle::PoolObservation seen = cluster_.observe(entry);
  if (to_.billing != nullptr) seen.skuPrices = &skuPrices_;
  const auto makeCalls = [&] {
    return PoolCalls{to_.client, to_.cloud,          options_.placeholders,   entry.tracked.resource().meta,
                     entry.pool, entry.placeholders, entry.spentPlaceholders, tuning_.cordonSettle};
  };
  const lifecycle::PoolDecision decision = lifecycle::step(entry.tracked.resource(), seen, tuning_, now);
  carryOut(cluster_.pools(), entry, decision, poolWorkers_, makeCalls, now);
  if ((entry.tracked.busy() && entry.releases.begin(decision.actions)) ||
      lifecycle::shortageOf(entry.tracked.resource().status, entry.cloud, now) != entry.book->shortage()) {
    cluster_.rewriteBook(entry.pool.name, now);
  }
}

void Engine::stepJobs(const std::vector<JobEntry*>& due, Time now) {
  std::vector<lifecycle::Player> players;
  for (JobEntry* entry : due) {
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
    JobCalls calls{to_.client, options_.placeholders.space, job};
    for (const lifecycle::Claim& claim : cluster_.claimsOf(job)) {
      if (const PoolEntry* pool = cluster_.poolNamed(claim.placement.pool))
        calls.pools[pool->pool.name] = pool->pool;
    }
    for (const Pod* pod : cluster_.podsOf(job.meta)) calls.pods[pod->view.name] = *pod;
    return calls;
  };
  carryOut(cluster_.jobs(), entry, std::move(decision), jobWorkers_, makeCalls, now);

  // The next job must see what this one has been promised.
  const auto after = cluster_.claimsOf(job);
  if (after == before) return;
  std::set<std::string> pools;
  for (const auto* claims : {&before, &after}) {
    for (const lifecycle::Claim& claim : *claims) pools.insert(claim.placement.pool);
  }
  for (const std::string& pool : pools) cluster_.rewriteBook(pool, now);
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
  for (const auto& [uid, entry] : cluster_.jobs()) {
    const api::TrainingJob& job = entry.tracked.resource();
    if (job.errors.empty() && job.status.live() != nullptr) stepMetrics.insert(job.spec.progress.metric);
  }
  profileWorker_.submit([this, stepMetrics, now] {
    mailbox_.post([this, now, profile = to_.profiler->read(stepMetrics, now)] {
      if (profile) {
        to_.exporter.countProfile(now);
      } else {
        to_.exporter.countError("prometheus");
        if (profile_) log::warning("{}", profile.error().message);
      }
      profile_ = profile;
      profileAt_ = now + tuning_.profileInterval;
      cluster_.wakeAllJobs();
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
