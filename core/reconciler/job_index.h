// The TrainingJobs that the operator serves, with the indexes that spare each change a look at all of them.
#pragma once

#include <set>

#include "core/reconciler/work_queue.h"
#include "core/scheduler/screen.h"

namespace trimtab::core {

class JobIndex {
 public:
  struct ByArrival {
    using is_transparent = void;
    bool operator()(const JobEntry* left, const JobEntry* right) const {
      return left->serial < right->serial;
    }
    bool operator()(const JobEntry* entry, std::uint64_t serial) const { return entry->serial < serial; }
    bool operator()(std::uint64_t serial, const JobEntry* entry) const { return serial < entry->serial; }
  };
  using Group = std::set<JobEntry*, ByArrival>;
  using Line = std::map<Precedence, JobEntry*>;

  // See Tuning::maxOvertaking().
  explicit JobIndex(Duration maxOvertaking) : maxOvertaking_(maxOvertaking) {}

  // The key is the job's UID.
  const std::map<std::string, JobEntry>& all() const { return entries_; }
  std::map<std::string, JobEntry>& all() { return entries_; }
  JobEntry* find(const std::string& uid);
  const JobEntry* find(const std::string& uid) const;
  // Each unfinished job is in one of these two. Those that wait hold nothing, and the active ones do.
  const Line& waiting() const { return waiting_; }
  const Group& active() const { return active_; }
  std::vector<JobEntry*> unfinished() const;
  // This many times a job has begun or ceased to wait.
  std::size_t turnover() const { return turnover_; }
  const WantedSizes& wantedSizes() const { return wantedSizes_; }
  // Returns the waiting jobs that want more than room, or have yet to say what they want, in order. The
  // caller must make them due. One step settles the second kind, so they are returned only once.
  std::vector<JobEntry*> takeUnscreened();
  // These active jobs wait for nodes, or are starting on them.
  const Group& arriving() const { return arriving_; }
  WorkQueue& queue() { return queue_; }
  const WorkQueue& queue() const { return queue_; }

  // The new entry is empty until its cache has caught up with the watch.
  JobEntry& add(const std::string& uid);
  void remove(JobEntry& entry);

  // Must follow every change to a job's status or spec.
  void reindex(JobEntry& entry, int priority, bool specChanged);

  void setWants(JobEntry& entry, Boxed<Wants> wants);

  // The jobs in this namespace that have been promised quota which their pods do not use yet.
  const Group& promisedQuotaIn(const std::string& ns) const;

  // Names another unfinished job that has the same checkpoint path, or returns empty.
  std::string sharesCheckpointWith(const JobEntry& entry) const;

 private:
  void listCheckpoints(JobEntry& entry, std::vector<std::string> places);
  void setPrecedence(JobEntry& entry, int priority);
  void listIfUnscreened(JobEntry& entry);
  void listPromise(JobEntry& entry, bool promised);

  Duration maxOvertaking_;
  std::map<std::string, JobEntry> entries_;
  std::uint64_t arrivals_ = 0;
  std::size_t turnover_ = 0;
  WorkQueue queue_;
  Line waiting_;
  Line unscreened_;
  WantedSizes wantedSizes_;
  Group active_;
  Group arriving_;
  std::map<std::string, Group> promisedByNamespace_;
  // The key is one of the entry's own checkpointPlaces, and its serial.
  std::map<std::pair<std::string_view, std::uint64_t>, JobEntry*> byCheckpoint_;
};

}  // namespace trimtab::core
