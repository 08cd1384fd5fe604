// The reads that run on timers for one cluster: Prometheus, the cluster's node pools, and Google's prices and
// capacity advice. Each runs on a worker and reports through the mailbox, and none starts again before it has
// ended.
#pragma once

#include "base/threads.h"
#include "controllers/connections.h"
#include "core/capacity/discovery.h"
#include "core/reconciler/reconciler.h"

namespace trimtab::controllers {

class PeriodicTasks {
 public:
  PeriodicTasks(const Connections& connections, const ClusterAccess& cluster, Mailbox& mailbox,
                core::Reconciler& reconciler, const core::Tuning& tuning, core::DiscoveryPatterns discover);

  // Starts the tasks that are due, and returns when the next one is.
  Time startDue(Time now, const std::stop_token& stop);

 private:
  const core::ClusterState& state() const { return reconciler_.cluster().in(cluster_.name); }
  void readMetrics(Time now);
  void discover();
  void readCapacityAdvice(Time now);
  void readPrices(Time now, const std::stop_token& stop);

  Connections to_;
  const ClusterAccess& cluster_;
  Mailbox& mailbox_;
  core::Reconciler& reconciler_;
  core::Tuning tuning_;
  core::DiscoveryPatterns patterns_;
  // Each is kNever while its task runs, or if it is not wanted.
  Time metricsAt_ = cluster_.profiler != nullptr ? Time{} : kNever;
  Time discoveryAt_ = patterns_.empty() ? kNever : Time{};
  Time adviceAt_ = cluster_.cloud != nullptr && tuning_.capacityAdvice ? Time{} : kNever;
  std::map<std::string, Time> advisedAt_;  // The key is a pool's UID.
  Time pricesAt_ = to_.billing != nullptr && !cluster_.isMember() ? Time{} : kNever;
  // They are separate so that a slow cloud delays no metrics, and last so that they stop first.
  WorkerPool metricsWorker_{1};
  WorkerPool cloudWorker_{1};
};

}  // namespace trimtab::controllers
