// One life of the operator process: controllers/cluster.cpp and engine.cpp, with the model for a cluster.
// All that it has not stored dies with it.
#pragma once

#include "controllers/releases.h"
#include "controllers/tracked.h"
#include "tests/invariants/calls.h"
#include "tests/invariants/watch.h"

namespace trimtab::invariants {

// What is wrong with the operator's own senses and process.
struct Ailments {
  Lag pods;
  Lag nodes;
  Lag jobs;
  Fault::Kind readings = Fault::Kind::MissingReadings;
  Time readingsUntil;
  Fuse fuse;
  Duration downtime{};  // after the fuse has blown
};

class Operator {
 public:
  Operator(Truth& truth, Ailments& ailments);

  // Throws Crash when the fuse blows.
  void pass();

 private:
  struct JobEntry {
    controllers::Tracked<api::TrainingJob, lifecycle::JobAction> tracked;
    std::shared_ptr<const api::TrainingJob> delivered;
    std::optional<lifecycle::PodCheck> podCheck;
    std::optional<lifecycle::Reading> reading;
  };
  struct PoolEntry {
    controllers::Tracked<api::AcceleratorPool, lifecycle::PoolAction> tracked;
    std::optional<lifecycle::CloudView> cloud;
    std::vector<lifecycle::NodeView> nodes;
    std::vector<Pod> placeholders;
    std::vector<Pod> spentPlaceholders;
    std::optional<lifecycle::PoolBook> book;
    controllers::Releases releases;
    std::vector<lifecycle::PoolAction> lastActions;
  };

  // observing.cpp
  void deliverWatches();
  void readProfile();
  void sortIntoPool(const std::string& name, PoolEntry& entry) const;
  void writeBook(const std::string& name);
  lifecycle::JobObservation observe(const JobEntry& entry) const;

  // deciding.cpp
  void stepPool(const std::string& name, PoolEntry& entry);
  void accept(JobEntry& entry, lifecycle::JobDecision decision);
  template <class Tracked, class Decision, class Store, class Calls>
  void carryOut(Tracked& tracked, Decision decision, Store store, Calls calls);

  Truth& truth_;
  Ailments& ailments_;
  lifecycle::Tuning tuning_ = quickTuning();
  Watch<std::vector<Pod>> podWatch_;
  Watch<std::vector<Machine>> nodeWatch_;
  Watch<std::map<std::string, Job>> jobWatch_;
  Time profileAt_;
  std::string metricsError_;
  std::map<std::string, JobEntry> jobs_;
  std::map<std::string, PoolEntry> pools_;
  std::vector<lifecycle::PoolSight> sights_;
  std::vector<std::function<void()>> batches_;
};

}  // namespace trimtab::invariants
