// Decides whose log is read next. A running job without a gauge is read for its step, and an attempt that has
// ended is read so that its log outlives its node. All jobs together stay within one rate, so with more of
// them each is read less often.
#pragma once

#include <array>

#include "core/reconciler/cluster_cache.h"
#include "core/reconciler/log_requests.h"

namespace trimtab::core {

class LogSchedule {
 public:
  // No two reads are planned closer together than this.
  static constexpr Duration kSlot = 100ms;
  // Reads in members do not count, so that one whose kubelets hang holds up no other cluster.
  static constexpr int kMaxInFlight = 4;

  // Both must outlive the schedule.
  LogSchedule(ClusterCache& cluster, const ReconcilerOptions& options)
      : cluster_(cluster), options_(options) {}

  // Must follow each of a job's steps.
  void jobDecided(JobEntry& entry, Time now);

  Time nextDue() const;
  // Each request must be answered. A job has at most one in flight.
  std::optional<LogRequest> takeDue(Time now);
  void complete(LogAnswer answer, Time now);

  // Adds the step from the job's log to what Prometheus says, unless the job has a gauge.
  void describe(const api::TrainingJob& job, JobObservation& seen, Time now) const;

 private:
  struct Watch {
    int attempt = 0;
    std::string pattern;
    std::optional<std::int64_t> steps;
    std::optional<std::int64_t> seenAt;  // The run was last known to be at this step.
    int ticket = 0;
    // Megatron reports from the last rank, and most others from the first, so both are tried in turn. They
    // are large, and are made at the first read.
    std::vector<LogTail> tails;
    std::size_t current = 0;
    Time dueAt;
    std::optional<std::string> error;  // It is unset until the first read has ended.
  };
  struct JobLogs {
    std::optional<Watch> watch;
    std::map<int, KeepLogs> toKeep;  // The key is the attempt.
    Time keepSince;
    bool inFlight = false;
  };
  using Line = std::set<std::pair<Time, std::string>>;

  void planWatch(JobLogs& logs, const api::TrainingJob& job, Time now);
  void planKeeping(JobLogs& logs, JobEntry& entry, Time now) const;
  std::optional<LogRequest> requestFor(const std::string& uid, bool keeping, Time now);
  // A job must leave the lines before its JobLogs change, and join them afterwards.
  JobLogs& leaveLines(const std::string& uid);
  void joinLines(const std::string& uid);
  Duration period() const;

  ClusterCache& cluster_;
  const ReconcilerOptions& options_;
  std::map<std::string, JobLogs> jobs_;
  Line watching_;
  Line keeping_;
  bool keptLast_ = false;  // The two lines take turns.
  Time nextSlot_;
  std::set<std::string> inFlight_;  // These jobs have a read under way in the local cluster.
  int tickets_ = 0;
};

}  // namespace trimtab::core
