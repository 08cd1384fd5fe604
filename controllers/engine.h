// The operator's driver for the Reconciler. One thread owns the Reconciler, gives it the watches' events and
// the real time, and hands its batches to workers.
#pragma once

#include "controllers/executor.h"
#include "controllers/ledger_calls.h"
#include "controllers/periodic_tasks.h"
#include "controllers/watches.h"

namespace trimtab::controllers {

struct EngineOptions {
  core::Tuning tuning;
  PlaceholderOptions placeholders;
  core::DiscoveryPatterns discover;
  std::vector<std::string> namespaces;  // Only jobs in these are served, or all if there are none.
  bool readsLogs = true;
  std::vector<std::string> ledgerLabels;
};

class Engine {
 public:
  Engine(const Connections& connections, const EngineOptions& options);

  // Returns when it is stopped. It calls `onSynced` once, when every watch has its first list.
  void run(const std::stop_token& stop, const Task& onSynced);

 private:
  core::Observer observer();
  void tick();
  void submit(core::Batch batch);
  void submit(core::LogRequest request);

  kube::Client& client_;
  metrics::Exporter& exporter_;
  Mailbox mailbox_;
  core::Reconciler reconciler_;
  Watches watches_;
  Executor executor_;
  PeriodicTasks periodicTasks_;
  LedgerCalls ledger_;
  // They are separate so that a slow cloud or kubelet holds up no job, and last so that they stop first.
  WorkerPool jobWorkers_{4};
  WorkerPool poolWorkers_{4};
  WorkerPool logWorkers_{core::LogSchedule::kMaxInFlight};
};

}  // namespace trimtab::controllers
