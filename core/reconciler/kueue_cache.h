// Kueue's queues, flavors and Workloads as the watches have shown them, and the quota that jobs are asking
// for.
#pragma once

#include "api/training_job.h"
#include "core/reconciler/stores.h"

namespace trimtab::core {

class KueueCache : public Stores<LocalQueue, ClusterQueue, ResourceFlavor> {
 public:
  void apply(KueueDetected detected) { detected_ = std::move(detected); }
  using Stores::apply;
  // These return the UIDs of the jobs whose Workloads have changed.
  std::vector<std::string> apply(Changed<Workload> change);
  std::vector<std::string> apply(Listed<Workload> list);

  // Must follow every change to a job's status. A job that is gone has none.
  void noteRequest(const std::string& jobUid, const api::JobStatus* status);

  KueueView viewOf(const api::TrainingJob& job) const;
  // Returns the UID of the job that has a Workload of this name, or an empty string.
  std::string jobOf(const std::string& workload) const;

 private:
  // A ClusterQueue, a flavor and a resource.
  using QuotaKey = std::tuple<std::string, std::string, std::string>;
  // What jobs have asked for and not been given yet. Kueue's own figures leave that out.
  struct Asked {
    int chips = 0;
    int multisliceJobs = 0;
  };

  std::string queueOf(const api::TrainingJob& job) const;
  double lendable(const ClusterQueue& borrower, const ClusterQueue::Quota& wanted) const;
  Asked askedByOthers(const QuotaKey& key, const std::string& jobUid) const;

  KueueDetected detected_;
  std::map<std::string, std::vector<WorkloadView>> workloadsByJob_;
  std::map<std::string, std::pair<QuotaKey, Asked>> askedByJob_;
  std::map<QuotaKey, Asked> asked_;
};

}  // namespace trimtab::core
