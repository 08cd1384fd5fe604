// The one thread that decides. It turns what the watches bring into observations, steps each job and
// pool that is due, and hands the calls to workers, one batch an object at a time.
#pragma once

#include "controllers/batch.h"
#include "controllers/cluster.h"
#include "controllers/job_calls.h"
#include "controllers/pool_calls.h"
#include "metrics/exporter.h"

namespace trimtab::controllers {

struct Connections {
  kube::Client& client;
  cloud::Cloud* cloud;                // null if there is none
  const metrics::Profiler* profiler;  // null if there is none
  metrics::Exporter& exporter;
  net::HttpClient* billing;  // null unless prices are refreshed
};

struct EngineOptions {
  lifecycle::Tuning tuning;
  PlaceholderOptions placeholders;
  std::vector<std::string> discover;  // patterns for node pools' names
  std::vector<std::string> namespaces;
};

class Engine {
 public:
  Engine(Connections connections, EngineOptions options);

  // Returns when stopped. Calls `onSynced` once, when every watch has its first list.
  void run(const std::stop_token& stop, const Task& onSynced);

 private:
  void pass(Time now, const std::stop_token& stop);
  void decide(Time now);
  std::size_t roomForRoutine() const;
  void stepPool(PoolEntry& entry, Time now);
  void stepJobs(Time now);
  void accept(JobEntry& entry, lifecycle::JobDecision decision, Time now);

  // errands.cpp
  void sweep(Time now);
  void readProfile(Time now);
  void discover(Time now);
  void readPrices(Time now, const std::stop_token& stop);
  // False until `at` has come; then `at` is put off until the work, which is the caller's to start, has
  // ended.
  bool begin(Time& at, Time now);
  void wakeBy(Time time) { wakeAt_ = std::min(wakeAt_, time); }

  // Takes the decision as the entry's record, and starts a batch if it calls for one. Returns when to step
  // again.
  template <class Entry, class Decision, class MakeCalls>
  Time carryOut(Entry& entry, Decision decision, WorkerPool& workers, MakeCalls makeCalls, Time now);
  template <class Tracked, class Decision>
  bool mustStore(Tracked& tracked, Decision& decision, Time now);
  void endBatch(const std::string& uid, const JobCalls& calls,
                const std::vector<lifecycle::JobAction>& actions, const BatchOutcome& outcome,
                const api::JobStatus& before);
  void endBatch(const std::string& uid, const PoolCalls& calls,
                const std::vector<lifecycle::PoolAction>& actions, const BatchOutcome& outcome,
                const api::PoolStatus& before);

  Connections to_;
  EngineOptions options_;
  const lifecycle::Tuning& tuning_ = options_.tuning;
  Mailbox mailbox_;
  Cluster cluster_;
  PassedPods passedPods_;
  Result<metrics::Profile> profile_;
  Time profileAt_;
  Time sweepAt_;
  Time lastTurnToStore_;
  Time discoverAt_;
  Time pricesAt_;
  planner::SkuPrices skuPrices_;
  Time wakeAt_ = kNever;

  // Apart, so that a slow cloud or Prometheus holds up no job. Last, so that they stop first.
  WorkerPool jobWorkers_{4};
  WorkerPool poolWorkers_{4};
  WorkerPool profileWorker_{1};
  WorkerPool surveyWorker_{1};
};

}  // namespace trimtab::controllers
