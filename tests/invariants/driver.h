// One life of the operator process. It drives the real Reconciler, with the model for a cluster, and
// everything that it has not stored dies with it.
#pragma once

#include "core/reconciler/reconciler.h"
#include "tests/invariants/calls.h"
#include "tests/invariants/scenario.h"
#include "tests/invariants/watch.h"

namespace trimtab::invariants {

// What is wrong with the operator's own senses and process.
struct Ailments {
  Lag pods;
  Lag nodes;
  Lag resources;  // Jobs and pools.
  Fault::Kind samples = Fault::Kind::MissingSamples;
  Time samplesUntil;
  Time slowUntil;  // Until then, batches stay in flight for several ticks, and passes are costly.
  Time linkCutUntil;
  Line line;
  Duration downtime{};  // How long the operator stays down after a crash.

  // When the operator can next be expected to see everything, and to act on it at once.
  Time handicappedUntil() const;
};

class Driver {
 public:
  Driver(Truth& truth, Ailments& ailments);

  // Throws Crash if the operator dies.
  void advance();

 private:
  struct Resources {
    std::vector<core::JobPointer> jobs;
    std::vector<core::PoolPointer> pools;
  };
  struct InFlight {
    core::Batch batch;
    Shown shown;
    Time runAt;
  };

  void noteReservations();
  void showLastingObjects(const std::string& cluster);
  void deliverWatches();
  void deliverWatches(const std::string& cluster);
  void readMetrics(const std::string& cluster);
  bool reaches(std::string_view cluster, const std::function<bool()>& call);
  Shown shownFor(const core::Batch& batch) const;
  void runDueBatches();
  core::BatchResult carryOut(const core::JobBatch& batch, const Shown& shown);
  core::BatchResult carryOut(const core::PoolBatch& batch, const Shown& shown);
  core::BatchResult carryOut(const core::CleanupBatch& batch, const Shown& shown);
  template <class Batch, class Calls>
  core::BatchResult storeAndAct(const Batch& batch, const Calls& call, const Shown& shown);

  Truth& truth_;
  Ailments& ailments_;
  core::Reconciler reconciler_;
  Watch<std::vector<Pod>> podWatch_;
  Watch<std::vector<Machine>> nodeWatch_;
  Watch<Resources> resourceWatch_;
  Watch<std::vector<Workload>> workloadWatch_;
  std::optional<std::vector<Workload>> workloadsShown_;
  Watch<std::vector<ProvisioningRequest>> requestWatch_;
  std::map<std::string, std::vector<ProvisioningRequest>> requestsShown_;  // The key is a cluster.
  std::vector<std::string> clusters_;
  // The member's pods and nodes were last shown as they were at these times.
  Time memberPodsAsOf_;
  Time memberNodesAsOf_;
  int quotaShown_ = -1;
  Time metricsAt_;
  std::vector<InFlight> inFlight_;
};

}  // namespace trimtab::invariants
