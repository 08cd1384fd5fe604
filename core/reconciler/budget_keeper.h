// The TrainingBudgets: which jobs each covers, when those must be told of it, and when its status is written.
#pragma once

#include "core/accounting/budget_account.h"
#include "core/reconciler/cluster_cache.h"

namespace trimtab::core {

struct BudgetWrite {
  api::TrainingBudget budget;  // It has the new status.
  std::optional<Notice> notice;
};

class BudgetKeeper {
 public:
  // Both must outlive it.
  BudgetKeeper(ClusterCache& cluster, const ReconcilerOptions& options)
      : cluster_(cluster), options_(options) {}

  void apply(Changed<api::TrainingBudget> change);
  void apply(Listed<api::TrainingBudget> list);

  // Takes what the ledger has for each budget, as it was at the time `at`.
  void restore(const std::map<std::string, api::BudgetCursor>& cursors, Time at);
  std::map<std::string, api::BudgetCursor> cursorsAt(Time now) const;
  // Gives each new budget what its existing jobs have spent in its period. Returns whether a budget has come,
  // gone or been edited, so that any job may now be covered by others.
  bool openNew(Time now);
  // Returns whether any has turned its period, or has reached its limit or ceased to.
  bool update(Time now);
  Time nextUpdate() const;

  // Returns their UIDs.
  std::vector<std::string> covering(const api::TrainingJob& job) const;
  void shift(const std::vector<std::string>& uids, const BudgetLoad& before, const BudgetLoad& after,
             Money correction, Time now);
  bool empty() const { return budgets_.empty(); }
  // `account` is null if the job has none.
  std::vector<BudgetView> viewsFor(const api::TrainingJob& job, const JobAccount* account, Time now) const;

  std::vector<BudgetWrite> takeWrites(Time now);
  void completeWrite(const std::string& uid, bool stored, Time now);
  Time nextWrite() const;
  // Returns each with its latest status.
  std::vector<api::TrainingBudget> all(Time now) const;

 private:
  struct Entry {
    BudgetAccount account;
    Time lookAt;     // Its status is next compared with the stored one at this time.
    Time figuresAt;  // Until this time, a change in its figures alone is not written.
    bool writing = false;
    bool hasRoomAgain = false;
    bool upToDate = false;  // It has had its first update().

    bool isReady() const { return upToDate && !account.needsOpening(); }
  };

  HourlyRate rateAheadOf(const api::TrainingJob& job, const BudgetAccount& account) const;
  void wakeJobsOf(const BudgetAccount& account, bool onlyWaiting);

  ClusterCache& cluster_;
  const ReconcilerOptions& options_;
  std::map<std::string, Entry> budgets_;  // The key is a UID.
  bool edited_ = false;
};

}  // namespace trimtab::core
