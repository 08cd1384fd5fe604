// A world to play jobs in. docs/simulator.md gives the format.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"

namespace trimtab::simulator {

// When virtual time begins; an absolute deadline counts from here.
inline constexpr Time kStart = Time(std::chrono::sys_days(std::chrono::January / 1 / 2027));

struct PoolTruth {
  api::AcceleratorPool manifest;
  Duration boot{};
  Duration traceStep{};
  std::vector<Time> preemptions;  // of all its nodes, whatever the trace says
  std::vector<int> trace;         // nodes available in each step; empty is no limit
};

struct TrueSpeed {
  std::string accelerator;
  int chips = 0;
  double stepsPerSecond = 0;
  std::optional<double> utilization;
};

struct JobTruth {
  api::TrainingJob manifest;
  int priority = 0;
  Duration startup{};
  std::vector<TrueSpeed> speeds;
};

struct Scenario {
  double noise = 0;
  Duration refusalDelay{};
  Duration metricLag{};
  std::vector<PoolTruth> pools;
  std::vector<JobTruth> jobs;
};

// An error names the file, line and field of every mistake.
Result<Scenario> readScenario(const std::string& text, const std::string& fileName);

}  // namespace trimtab::simulator
