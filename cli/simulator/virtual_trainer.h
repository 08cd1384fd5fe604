// One job's pods and trainer in the simulated cluster: it starts up, trains at its true speed, saves and
// ends.
#pragma once

#include "cli/simulator/virtual_pool.h"

namespace trimtab::simulator {

class VirtualTrainer {
 public:
  // The trainer tells the `reconciler` of its job, and of every change to its pods.
  VirtualTrainer(const JobTruth& truth, const Scenario& scenario, JobRecord& record,
                 core::Reconciler& reconciler);

  const api::TrainingJob& job() const { return truth_.manifest; }
  JobRecord& record() { return record_; }
  bool running() const { return pool_ != nullptr; }
  // The cluster of its latest pods.
  const std::string& cluster() const { return cluster_; }
  bool runsOn(const std::string& node) const;

  // Applies the job, with the PriorityClass that it names, and its namespace and claims in every cluster.
  void submit();

  // The sample is as noisy and as late as the scenario says.
  core::MetricsSample read(Time now, Duration window);

  // `job` has the status that the action follows from, and `pool` is its live attempt's.
  void perform(const core::JobAction& action, const api::TrainingJob& job, const VirtualPool* pool,
               core::Answers& answers, Time now);

  // Ends the run if that is due.
  void advance(Time now);
  Time nextEvent() const { return running() ? endAt_ : kNever; }

 private:
  void createPods(const api::Attempt& attempt);
  void start(const api::Attempt& attempt, const VirtualPool& pool, Time now);
  void stop(const std::string& reason, Time now);
  void forgetPods();
  void publishPods(bool deleted = false);
  double trainedSeconds(Time time) const;
  double noisy(double value);
  void end(RunEnd how, Time now);

  const JobTruth& truth_;
  const Scenario& scenario_;
  JobRecord& record_;
  core::Reconciler& reconciler_;
  std::uint64_t random_;
  std::vector<core::PodView> pods_;
  std::string cluster_{api::kLocalCluster};
  double savedSteps_ = 0;

  // Of the current run.
  const VirtualPool* pool_ = nullptr;
  const TrueSpeed* speed_ = nullptr;  // null if it will run out of memory
  int attempt_ = 0;
  int chipsPerPod_ = 0;
  planner::Transfer transfer_;
  Time trainsFrom_;
  std::optional<Time> stoppedAt_;
  Time endAt_;
};

}  // namespace trimtab::simulator
