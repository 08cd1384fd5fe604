// A world to play jobs in. docs/reference/simulator.md gives the format.
#pragma once

#include "api/accelerator_pool.h"
#include "core/planner/distance.h"

namespace trimtab::simulator {

// When virtual time begins; an absolute deadline counts from here.
inline constexpr Time kStart = Time(std::chrono::sys_days(std::chrono::January / 1 / 2027));

// A number of nodes for each step of time. The last one repeats.
struct Trace {
  Duration step{};
  std::vector<int> nodes;

  // An empty trace sets no limit.
  int limit(int most, Time time) const;
  Time nextStep(Time now) const {
    return nodes.empty() ? kNever : kStart + ((now - kStart) / step + 1) * step;
  }
};

struct PoolTruth {
  api::AcceleratorPool manifest;
  Duration boot{};
  std::vector<Time> preemptions;  // of all its nodes, whatever the trace says
  Trace availability;             // The pool never holds more nodes than this.
  Trace stock;                    // One request gets no more new nodes than this.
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
  planner::Egress egress;  // The world charges these prices, and the operator knows them.
  std::string localRegion;
};

// An error names the file, line and field of every mistake.
Result<Scenario> readScenario(const std::string& text, const std::string& fileName);

}  // namespace trimtab::simulator
