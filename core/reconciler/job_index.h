// The TrainingJobs that the operator serves, with the indexes that spare each change a look at all of them.
#pragma once

#include <set>

#include "core/reconciler/work_queue.h"

namespace trimtab::core {

class JobIndex {
 public:
  struct ByArrival {
    bool operator()(const JobEntry* left, const JobEntry* right) const {
      return left->serial < right->serial;
    }
  };
  using Group = std::set<JobEntry*, ByArrival>;

  // The key is the job's UID.
  const std::map<std::string, JobEntry>& all() const { return entries_; }
  JobEntry* find(const std::string& uid);
  const JobEntry* find(const std::string& uid) const;
  const Group& unfinished() const { return unfinished_; }
  WorkQueue& queue() { return queue_; }
  const WorkQueue& queue() const { return queue_; }

  // The new entry is empty until its cache has caught up with the watch.
  JobEntry& add(const std::string& uid);
  void remove(JobEntry& entry);

  // Must follow every change to a job's status or spec.
  void reindex(JobEntry& entry, bool specChanged);

  // The jobs in this namespace that have been promised quota which their pods do not use yet.
  const Group& promisedQuotaIn(const std::string& ns) const;

  // Names another unfinished job that has the same checkpoint path, or returns empty.
  std::string sharesCheckpointWith(const JobEntry& entry) const;

 private:
  void listCheckpoints(JobEntry& entry, std::vector<std::string> places);
  void listPromise(JobEntry& entry, bool promised);

  std::map<std::string, JobEntry> entries_;
  std::uint64_t arrivals_ = 0;
  WorkQueue queue_;
  Group unfinished_;
  std::map<std::string, Group> promisedByNamespace_;
  std::map<std::string, Group> byCheckpoint_;
  std::map<const JobEntry*, std::vector<std::string>> checkpointsOf_;
};

}  // namespace trimtab::core
