#include "controllers/engine.h"

#include <ctime>

#include <nlohmann/json.hpp>

#include "base/clock.h"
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

}  // namespace

core::Observer Engine::observer() {
  return {.jobDecided =
              [this](const api::TrainingJob& job) {
                exporter_.show(job, reconciler_.books().labelsOf(job.meta));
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
    : client_(connections.client),
      exporter_(connections.exporter),
      reconciler_({options.tuning, options.placeholders.ns, options.namespaces,
                   connections.billing != nullptr, observer(), options.readsLogs, true,
                   options.ledgerLabels}),
      watches_(connections.client, mailbox_, options.placeholders.ns,
               [this](core::Event event) { reconciler_.apply(std::move(event)); }),
      executor_(connections, options.placeholders, options.tuning.cordonSettle),
      periodicTasks_(connections, mailbox_, reconciler_, options.tuning, options.discover),
      ledger_(connections, mailbox_, reconciler_, options.placeholders.ns, exporter_.teamLabel()) {}

void Engine::run(const std::stop_token& stop, const Task& onSynced) {
  while (!watches_.synced() && !stop.stop_requested()) mailbox_.runPending(kNever, stop);
  if (watches_.synced()) ledger_.load(stop);
  if (!stop.stop_requested()) onSynced();
  while (!stop.stop_requested()) {
    tick();
    if (auto request = reconciler_.logs().takeDue(currentTime())) submit(std::move(*request));
    mailbox_.runPending(std::min({periodicTasks_.startDue(currentTime(), stop), reconciler_.nextTick(),
                                  reconciler_.logs().nextDue(), ledger_.startDue(currentTime())}),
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
  exporter_.setQueueDepth(jobWorkers_.queued() + poolWorkers_.queued());
}

void Engine::submit(core::Batch batch) {
  WorkerPool& workers = std::holds_alternative<core::PoolBatch>(batch) ? poolWorkers_ : jobWorkers_;
  workers.submit([this, batch = std::move(batch)] {
    mailbox_.post([this, executed = std::visit(executor_, batch)] {
      if (executed.cloud) reconciler_.apply(*executed.cloud);
      reconciler_.complete(executed.result, currentTime());
    });
  });
}

void Engine::submit(core::LogRequest request) {
  logWorkers_.submit([this, request = std::move(request)] {
    mailbox_.post([this, answer = std::visit(LogCalls{client_}, request)] {
      reconciler_.logs().complete(answer, currentTime());
    });
  });
}

}  // namespace trimtab::controllers
