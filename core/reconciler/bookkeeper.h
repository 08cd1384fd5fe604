// Keeps the ledger and the budgets in step with the jobs and pools. It does nothing until it has been given
// the stored ledger. A driver takes its writes beside the Reconciler's batches, so a ledger that cannot be
// written holds up no job.
#pragma once

#include <unordered_map>

#include "core/accounting/pool_account.h"
#include "core/reconciler/budget_keeper.h"

namespace trimtab::core {

class Bookkeeper {
 public:
  // Both must outlive it.
  Bookkeeper(ClusterCache& cluster, const ReconcilerOptions& options)
      : cluster_(cluster), options_(options), budgets_(cluster, options) {}

  // It must be called once, before the first tick. `stored` is empty if there is no ledger yet.
  void open(std::optional<api::LedgerHead> stored, Time now);

  // The Reconciler calls these four in this order at each pass. The last two also come between passes.
  void noteDeletedJobs(Time now);
  void observe(const Snapshot& snapshot, Time now);
  void describe(const api::TrainingJob& job, JobObservation& seen, Time now) const;
  void jobDecided(const api::TrainingJob& job, const Snapshot& snapshot, Time now);
  // When a pass is next needed.
  Time nextPass() const;

  // Returns the ConfigMaps that are due, if any. They must be written in order, and none after a failure.
  std::vector<api::LedgerFile> takeWrite(Time now);
  void completeWrite(bool stored, Time now);
  Time nextWrite() const { return writing_ ? kNever : writeAt_; }
  int failedWrites() const { return failedWrites_; }

  BudgetKeeper& budgets() { return budgets_; }
  const api::LedgerPage& totals() const { return head_.totals; }
  Time began() const { return head_.began; }
  // Returns the labels that the ledger keeps for this object. Where it lacks one, its namespace's counts.
  Labels labelsOf(const api::Meta& meta) const;

 private:
  void resume(const Snapshot& snapshot, Time now);
  void observePools(const Snapshot& snapshot, Time now);
  bool follow(const api::TrainingJob& job, JobAccount& account, const Snapshot& snapshot, Time now);
  void closeJob(const std::string& uid, Time end, Time now);
  void closeDeletedPools(const Snapshot& snapshot, Time end, Time now);
  void pruneTotals();
  void writeSoon(Time now);

  ClusterCache& cluster_;
  const ReconcilerOptions& options_;
  BudgetKeeper budgets_;
  api::LedgerHead head_;
  std::optional<Journal> journal_;
  // The key is a UID. Only jobs that spend, or are about to, have one.
  std::unordered_map<std::string, JobAccount> jobs_;
  std::map<std::string, PoolAccount> pools_;  // The key is a name.
  std::set<std::string> behind_;  // These pools have not been looked at since the stored ledger ends.
  LastUses lastUses_;
  bool resumed_ = false;
  Time catchUpAt_ = kNever;
  Time openedAt_;
  Time writeAt_ = kNever;
  Time earliestWrite_;
  std::optional<api::Day>
      writing_;  // The write that is in flight moves the days before this one out of the head.
  int failedWrites_ = 0;
};

}  // namespace trimtab::core
