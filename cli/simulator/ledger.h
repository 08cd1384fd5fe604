// What happened in a simulation, as the world saw it. Times count from the scenario's start.
#pragma once

#include "api/job_status.h"

namespace trimtab::simulator {

struct NodeRecord {
  std::string id;
  std::string pool;
  Duration start{};
  Duration end{};
};

enum class RunEnd { Finished, Stopped, Preempted, Failed };
constexpr auto spellings(RunEnd) { return std::array{"Finished", "Stopped", "Preempted", "Failed"}; }

struct RunRecord {
  api::Placement placement;
  std::vector<std::string> nodes;
  std::string reason;
  Duration start{};
  Duration end{};
  RunEnd how = RunEnd::Finished;
  std::string stopReason;  // the operator's, if it stopped the run
  Money egress;
};

struct JobRecord {
  std::string name;
  Duration submitted{};
  std::optional<Duration> deadline;
  std::vector<RunRecord> runs;
  api::JobStatus status;  // the operator's own account, at the end
  std::vector<std::pair<Duration, double>>
      deadlineProbabilities;  // These are the status's, an hour or more apart.

  Money egress() const {
    Money sum;
    for (const RunRecord& run : runs) sum += run.egress;
    return sum;
  }
  std::optional<Duration> finished() const {
    return !runs.empty() && runs.back().how == RunEnd::Finished ? std::optional(runs.back().end)
                                                                : std::nullopt;
  }
};

struct Ledger {
  std::vector<NodeRecord> nodes;
  std::vector<JobRecord> jobs;
  Money bill;  // every node, idle time included
  Money egress;
};

}  // namespace trimtab::simulator
