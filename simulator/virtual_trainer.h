// One job's pods and trainer in the simulated cluster: it starts up, trains at its true speed, saves and
// ends.
#pragma once

#include "lifecycle/job_step.h"
#include "simulator/virtual_pool.h"

namespace trimtab::simulator {

class VirtualTrainer {
 public:
  VirtualTrainer(const JobTruth& truth, const Scenario& scenario, JobRecord& record);

  const std::vector<lifecycle::PodView>& pods() const { return pods_; }
  bool running() const { return pool_ != nullptr; }
  // Noisy and late, as the scenario says.
  lifecycle::Reading read(Time now, Duration window);

  void createPods(const api::Attempt& attempt);
  void start(const api::Attempt& attempt, const VirtualPool& pool, Time now);
  void stop(const std::string& reason, Time now);
  void forgetPods() { pods_.clear(); }

  // Lets all happen that is due. True if the run ended.
  bool advance(Time now);
  Time nextEvent() const { return running() ? endAt_ : kNever; }

 private:
  double trainedSeconds(Time time) const;
  double noisy(double value);
  void end(RunEnd how, Time now);

  const JobTruth& truth_;
  const Scenario& scenario_;
  JobRecord& record_;
  std::uint64_t random_;
  std::vector<lifecycle::PodView> pods_;
  double savedSteps_ = 0;

  // Of the current run.
  const VirtualPool* pool_ = nullptr;
  const TrueSpeed* speed_ = nullptr;  // null if it will run out of memory
  int attempt_ = 0;
  Time trainsFrom_;
  std::optional<Time> stoppedAt_;
  Time endAt_;
};

}  // namespace trimtab::simulator
