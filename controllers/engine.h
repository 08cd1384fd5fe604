// The operator's driver for the Reconciler. One thread owns the Reconciler, gives it the watches' events and
// the real time, and hands its batches to workers.
#pragma once

#include "controllers/executor.h"
#include "controllers/ledger_calls.h"
#include "controllers/member_link.h"
#include "controllers/periodic_tasks.h"
#include "controllers/watches.h"

namespace trimtab::controllers {

struct Member {
  ClusterAccess access;  // The Engine supplies its client.
  std::function<Result<kube::Config>()> loadConfig;
};

struct EngineOptions {
  core::Tuning tuning;
  PlaceholderOptions placeholders;
  core::DiscoveryPatterns discover;
  std::vector<std::string> namespaces;  // Only jobs in these are served, or all if there are none.
  bool readsLogs = true;
  std::vector<std::string> ledgerLabels;
  ClusterAccess local;  // The same goes for this one's.
  std::vector<Member> members;
  std::function<bool()> leads;
};

class Engine {
 public:
  Engine(const Connections& connections, const EngineOptions& options);

  // Returns when it is stopped. It calls `onSynced` once, when every watch has its first list.
  void run(const std::stop_token& stop, const Task& onSynced);

 private:
  // Each cluster has its own, so that one which is slow to answer holds up no other.
  struct Workers {
    PeriodicTasks periodicTasks;
    // They are separate so that a slow cloud holds up no job.
    WorkerPool jobs{4};
    WorkerPool pools{4};
    WorkerPool logs{core::LogSchedule::kMaxInFlight};
  };

  core::Observer observer();
  void connectMembers(const std::stop_token& stop);
  void applyFrom(const std::string& member, core::Event event);
  WorkerPool& workersFor(const core::Batch& batch);
  void tick();
  void submit(core::Batch batch);
  void submit(core::LogRequest request);

  const EngineOptions options_;
  kube::Client& client_;
  metrics::Exporter& exporter_;
  Mailbox mailbox_;
  core::Reconciler reconciler_;
  Watches watches_;
  std::map<std::string, MemberLink> links_;
  Clusters clusters_;
  Executor executor_;
  LedgerCalls ledger_;
  // These are last so that they stop first.
  std::map<std::string, std::unique_ptr<Workers>, std::less<>> workers_;
};

}  // namespace trimtab::controllers
