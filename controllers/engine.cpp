#include "controllers/engine.h"

#include <ctime>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "controllers/log_calls.h"
#include "controllers/receipts.h"

namespace trimtab::controllers {
namespace {

// Unlike the wall clock, this stands still while the thread is starved.
std::chrono::microseconds threadTime() {
  timespec spent{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
  return std::chrono::seconds(spent.tv_sec) + std::chrono::microseconds(spent.tv_nsec / 1000);
}

std::vector<std::string> namesOf(const std::vector<Member>& members) {
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const Member& each : members) names.push_back(each.access.name);
  return names;
}

}  // namespace

core::Observer Engine::observer() {
  return {.jobDecided =
              [this](const api::TrainingJob& job) {
                exporter_.show(job, reconciler_.bookkeeper().labelsOf(job.meta));
              },
          .jobDeleted =
              [this](const api::TrainingJob& job) {
                exporter_.hide(job.meta.uid);
                logReceipts(lastReceipts(job, currentTime()));
              },
          .poolDecided = [this](const api::AcceleratorPool& pool) { exporter_.show(pool); },
          .poolDeleted = [this](const api::AcceleratorPool& pool) { exporter_.hide(pool.meta.uid); }};
}

Engine::Engine(const Connections& connections, const EngineOptions& options)
    : options_(options),
      client_(connections.client),
      exporter_(connections.exporter),
      reconciler_({options.tuning, options.placeholders.ns, options.namespaces,
                   connections.billing != nullptr, observer(), options.readsLogs, true, options.ledgerLabels,
                   namesOf(options.members)}),
      watches_(connections.client, mailbox_, options.placeholders.ns,
               [this](core::Event event) { reconciler_.apply(std::move(event)); }),
      executor_(connections, clusters_, options.placeholders, options.tuning.cordonSettle),
      ledger_(connections, mailbox_, reconciler_, options.placeholders.ns, exporter_.teamLabel()) {
  (clusters_[options.local.name] = options.local).client = [this] {
    return std::shared_ptr<kube::Client>(std::shared_ptr<void>(), &client_);
  };
  for (const Member& each : options.members)
    (clusters_[each.access.name] = each.access).client = [this, name = each.access.name] {
      return links_.at(name).client();
    };
  for (const auto& [name, cluster] : clusters_) {
    // NOLINTNEXTLINE(modernize-make-unique): its members cannot be moved.
    workers_[name].reset(
        new Workers{{connections, cluster, mailbox_, reconciler_, options.tuning, options.discover}});
  }
}

void Engine::connectMembers(const std::stop_token& stop) {
  if (options_.members.empty()) return;
  auto uid = clusterUidOf(client_);
  for (; !uid; uid = clusterUidOf(client_)) {
    if (!sleepFor(1s, stop)) return;
  }
  for (const Member& member : options_.members) {
    const std::string& name = member.access.name;
    links_.try_emplace(name,
                       MemberLink::Options{{name, *uid, options_.placeholders.ns, options_.namespaces},
                                           member.loadConfig,
                                           options_.leads,
                                           options_.tuning,
                                           stop},
                       [this, &name](core::Event event) {
                         mailbox_.post([this, &name, sent = std::move(event)]() mutable {
                           applyFrom(name, std::move(sent));
                         });
                       });
  }
}

void Engine::applyFrom(const std::string& member, core::Event event) {
  if (const auto* link = std::get_if<core::ClusterLink>(&event);
      link != nullptr && *link != reconciler_.cluster().in(member).link) {
    exporter_.show(metrics::MemberState{member, link->reason});
    if (link->usable()) log::info("cluster {} is in reach", member);
    if (!link->usable()) log::warning("{}", link->describe(member));
  }
  reconciler_.apply(std::move(event), member);
}

void Engine::run(const std::stop_token& stop, const Task& onSynced) {
  for (Result<> sole; !(sole = checkIsNoMember(client_, options_.placeholders.ns));) {
    log::warning("doing nothing yet: {}", sole.error().message);
    if (!sleepFor(options_.tuning.cloudInterval, stop)) return;
  }
  connectMembers(stop);
  while (!watches_.synced() && !stop.stop_requested()) mailbox_.runPending(kNever, stop);
  if (watches_.synced()) ledger_.load(stop);
  if (!stop.stop_requested()) onSynced();
  while (!stop.stop_requested()) {
    tick();
    if (auto request = reconciler_.logs().takeDue(currentTime())) submit(std::move(*request));
    Time tasksAt = kNever;
    for (const auto& [name, workers] : workers_)
      tasksAt = std::min(tasksAt, workers->periodicTasks.startDue(currentTime(), stop));
    mailbox_.runPending(std::min({tasksAt, reconciler_.nextTick(), reconciler_.logs().nextDue(),
                                  ledger_.startDue(currentTime())}),
                        stop);
  }
}

void Engine::tick() {
  const auto began = std::chrono::steady_clock::now();
  const auto usedBefore = threadTime();
  auto batches = reconciler_.tick(currentTime());
  reconciler_.charge(threadTime() - usedBefore, currentTime());
  for (core::Batch& batch : batches) submit(std::move(batch));
  exporter_.observePass(std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  std::size_t queued = 0;
  for (const auto& [name, workers] : workers_) queued += workers->jobs.queued() + workers->pools.queued();
  exporter_.setQueueDepth(queued);
}

WorkerPool& Engine::workersFor(const core::Batch& batch) {
  if (const auto* cleanup = std::get_if<core::CleanupBatch>(&batch))
    return workers_.at(cleanup->cluster)->jobs;
  if (const auto* pool = std::get_if<core::PoolBatch>(&batch))
    return workers_.at(pool->actions.empty() ? options_.local.name : pool->pool.spec.cluster.str())->pools;
  return workers_.find(std::get<core::JobBatch>(batch).cluster())->second->jobs;
}

void Engine::submit(core::Batch batch) {
  WorkerPool& workers = workersFor(batch);
  workers.submit([this, batch = std::move(batch)] {
    mailbox_.post([this, executed = std::visit(executor_, batch)] {
      if (executed.cloud) reconciler_.apply(*executed.cloud);
      reconciler_.complete(executed.result, currentTime());
    });
  });
}

void Engine::submit(core::LogRequest request) {
  WorkerPool& workers = workers_.at(core::clusterOf(request))->logs;
  workers.submit([this, request = std::move(request)] {
    mailbox_.post([this, answer = std::visit(LogCalls{client_, clusters_}, request)] {
      reconciler_.logs().complete(answer, currentTime());
    });
  });
}

}  // namespace trimtab::controllers
