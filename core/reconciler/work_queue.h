// When each job is next due for a step. A job is in the queue at most once, at its earliest time.
#pragma once

#include "core/reconciler/entries.h"

namespace trimtab::core {

class WorkQueue {
 public:
  // The time for a job to which something has happened. A job that is due at any other time is routine.
  static constexpr Time kAtOnce{};

  struct Due {
    std::vector<JobEntry*> jobs;  // The oldest comes first.
    std::size_t routine = 0;      // This many of them are routine.
  };

  // A job is never due before its retry. One with a batch in flight is left out, as the batch's end adds it.
  void add(JobEntry& entry, Time at = kAtOnce);
  void remove(JobEntry& entry);

  // Takes up to `maxJobs` of those that are due, of which up to `maxRoutine` are routine. If it cannot take
  // all that are due at once, it goes by their precedence.
  Due takeDue(Time now, std::size_t maxJobs, std::size_t maxRoutine);
  Time nextDue() const { return due_.empty() ? kNever : due_.begin()->first.first; }

 private:
  std::map<std::pair<Time, Precedence>, JobEntry*> due_;
};

}  // namespace trimtab::core
