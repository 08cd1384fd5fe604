// What a smoke test saw. smoke_run.h gathers it, and smoke_verdicts.h judges it.
#pragma once

#include <set>

#include "api/accelerator_pool.h"
#include "api/job_status.h"

namespace trimtab::cli {

// How one of the test's waits ended.
struct Stage {
  // CutShort is by a signal or by --timeout, and so says nothing about the cluster.
  enum class End { NotReached, Done, Failed, CutShort };
  End end = End::NotReached;
  Duration took{};
  std::string why;  // What the job or its pool last said, unless the stage is done.

  bool done() const { return end == End::Done; }
};

struct NodeSeen {
  std::string name;
  std::string uid;
  std::string providerId;
  bool isNew = false;  // It was not there before the job.
};

struct SmokeEvidence {
  Stage scaleUp;
  Stage metrics;
  Stage stop;
  Stage resume;
  Stage scaleDown;

  api::JobStatus job;
  api::PoolStatus pool;
  std::optional<api::Attempt> stopped;   // This is the attempt that ended after spec.suspend was set.
  std::vector<NodeSeen> nodes;           // The job ran on these.
  std::set<std::string> poolTroubles;    // These are the messages of the pool's Ready=False.
  std::set<std::string> scaleUpSources;  // These sent the scale-up Events about the pool's placeholder pods.
  std::vector<std::string> variables;    // Each is one pod's line; see kVariablesLine.

  // These come from the CLI's own queries, and are unset if it made none.
  std::optional<Result<>> managedQueries;
  std::optional<Result<std::vector<Labels>>> tpuSeries;

  std::string ns;
  std::string jobName;
  std::vector<std::string> pods;
  std::vector<std::string> left;  // Each is a sentence about something that may still cost money.
  Money spent;
  bool jobRemains = false;
};

}  // namespace trimtab::cli
