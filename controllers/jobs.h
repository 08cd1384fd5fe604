// The TrainingJobs that the operator serves, and when each is next due for a step.
#pragma once

#include <set>

#include "controllers/tracked.h"
#include "lifecycle/job_step.h"

namespace trimtab::controllers {

struct JobEntry {
  Tracked<api::TrainingJob, lifecycle::JobAction> tracked;
  std::optional<lifecycle::PodCheck> podCheck;
  std::optional<lifecycle::LimitAttempt> limit;
  std::optional<lifecycle::LaunchAnswer> launch;
  std::string sharesCheckpointWith;
  Time dueAt = kNever;  // kept by Jobs

  const api::TrainingJob& job() const { return tracked.resource(); }
};

class Jobs {
 public:
  // For a job to which something has happened. One that is due at any other time is routine, and can wait.
  static constexpr Time kAtOnce{};

  // By UID.
  const std::map<std::string, JobEntry>& all() const { return entries_; }
  JobEntry* find(const std::string& uid);
  const JobEntry* find(const std::string& uid) const;
  JobEntry& add(const std::string& uid) { return entries_[uid]; }
  void remove(JobEntry& entry);

  // No sooner than its retry. A job with a batch under way is left alone, as the batch's end wakes it.
  void wake(JobEntry& entry, Time at = kAtOnce);
  void wakeEach(const std::function<bool(const api::JobStatus&)>& wanted, Time at = kAtOnce);
  // All that are due at once, and `mostRoutine` of the others; oldest first. None is due again until it is
  // woken.
  std::vector<JobEntry*> takeDue(Time now, std::size_t mostRoutine);
  Time nextDue() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }

  void findSharedCheckpoints();

 private:
  std::map<std::string, JobEntry> entries_;
  std::set<std::pair<Time, JobEntry*>> agenda_;
};

}  // namespace trimtab::controllers
