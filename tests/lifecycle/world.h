// One job and some pools on a virtual clock. A test sets what would be observed, and reads what is decided.
#pragma once

#include <gmock/gmock.h>

#include "core/lifecycle/job_step.h"
#include "core/state/grace_period.h"
#include "tests/support/decisions.h"
#include "tests/support/resources.h"

namespace trimtab::core {

class World {
 public:
  struct PoolState {
    planner::Pool pool;
    std::vector<NodeView> nodes;
    std::string shortage;
    bool cloudDown = false;
  };

  World(const std::string& jobSpec, std::initializer_list<std::pair<const char*, const char*>> poolSpecs);

  const JobDecision& step(Duration later = 1s);
  // Brings the target's nodes, held or not.
  void supplyReservation(bool held = true);
  // Passes the target's dry run, supplies it, and brings its pods up to running.
  void start();
  // Supplies the target, lets the running pods save and exit, and starts the new ones.
  void completeMove();
  void createPods();
  // Feeds readings until the warm-up is over.
  void measure(double stepsPerSecond, double compute, std::int64_t atStep = 100);
  void endPods(int exitCode);

  const api::JobStatus& status() const { return job.status; }
  std::string runsOn() const;
  std::string reservation() const;
  // "Reason: message", or empty.
  std::string condition(const char* type) const;
  std::string lastEvent(const std::string& reason) const;

  api::TrainingJob job;
  std::map<std::string, PoolState> pools;
  JobObservation seen;
  Tuning tuning;
  Time now{1'800'000'000s};
  JobDecision last;

 private:
  std::vector<Notice> events_;
};

}  // namespace trimtab::core
