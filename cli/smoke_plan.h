// The smoke test behind "trimtab doctor --run": which job it runs, how long it waits, and what that costs.
// Nothing here does I/O.
#pragma once

#include "core/planner/pool.h"

namespace trimtab::cli {

// The first word of the line in which each pod prints its rank, the coordinator's host, TPU_WORKER_ID and
// TPU_WORKER_HOSTNAMES, with a "|" before each.
inline constexpr const char* kVariablesLine = "variables";
inline constexpr const char* kSmokeContainer = "probe";

struct SmokeOptions {
  std::optional<std::string> pool;
  std::string image = "busybox:1.37";
  bool yes = false;
};

// How the installed operator is set up, as its Deployment shows.
struct OperatorSetup {
  std::string ns;
  std::string prometheusUrl;
  bool prometheusGoogleAuth = false;
  bool workloadIdentity = false;
  bool readsLogs = true;
};

struct SmokePlan {
  planner::Pool pool;
  OperatorSetup setup;
  std::string ns;
  int nodes = 1;
  HourlyRate rate;  // This is for the whole nodes, even if the job takes a part of one.
  Money budget;
  Duration startWait;  // The job gets this long to start, and as long to resume.
  Duration metricsWait = 10min;
  Duration stopWait = 2min;
  Duration idleTime;  // A new node should be removed this long after the job.
  Duration removalWait;
  Duration timeout;  // This cuts any of the waits short.

  bool watchesChips() const { return !pool.isCpu() && !setup.prometheusUrl.empty(); }
};

// Fails, with the cure, if the job could not run there. `deployment` is the operator's, or null.
Result<SmokePlan> planSmokeTest(const api::AcceleratorPool& resource, const Json& deployment,
                                const std::string& ns, std::optional<Duration> timeout);

Json smokeJob(const SmokePlan& plan, const std::string& name, const std::string& image);

// What the user is asked to consent to.
std::string describe(const SmokePlan& plan);

}  // namespace trimtab::cli
