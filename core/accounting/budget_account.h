// What the jobs of one TrainingBudget have spent in its period, and whether that has reached its limit.
#pragma once

#include "api/training_budget.h"
#include "core/accounting/job_account.h"
#include "core/state/budget_view.h"

namespace trimtab::core {

class BudgetAccount {
 public:
  // `clusterWide` says that the budget is in the operator's namespace.
  BudgetAccount(api::TrainingBudget budget, bool clusterWide)
      : budget_(std::move(budget)), clusterWide_(clusterWide) {}

  const api::TrainingBudget& budget() const { return budget_; }
  // Returns whether the spec has changed.
  bool replace(api::TrainingBudget budget);
  bool covers(const api::TrainingJob& job, const Labels& namespaceLabels) const;

  Time periodStartAt(Time now) const;
  // Whether it has yet to be told what was spent in its period, because it is new or has another kind of
  // period.
  bool needsOpening() const { return !open_; }
  // The cursor holds at the time `at`.
  void open(const api::BudgetCursor& cursor, Time at);
  api::BudgetCursor cursorAt(Time now) const {
    return {periodStart_, spent_.at(now), reachedLimit_, stopMargin_};
  }

  // Its status remembers deleted jobs, if the ledger could not be written or has been lost.
  void recallStatus(Time now);

  // A job's account has changed. `correction` is what it has spent beyond what its old load implied.
  void shift(const BudgetLoad& before, const BudgetLoad& after, Money correction, Time now);
  // Turns the period, and notes a limit that has been reached or raised. Returns whether its jobs must be
  // told.
  bool update(Time now);
  Time nextUpdate() const;

  // Returns nothing if the budget binds no job. `own` is the load of the job that looks.
  std::optional<BudgetView> viewFor(const BudgetLoad& own, Time now) const;
  api::BudgetStatus statusAt(Time now) const;

 private:
  std::optional<Time> periodEnd() const;
  Money setAside() const {
    return budget_.spec.action == api::BudgetAction::Suspend ? load_.setAside : Money{};
  }
  bool hasRoomAfterAll(Time now) const;
  Money projectionAt(Time now) const;
  api::Condition reachedCondition(Time now) const;

  api::TrainingBudget budget_;
  bool clusterWide_;
  bool open_ = false;
  Time periodStart_;
  Meter spent_;
  BudgetLoad load_;
  // Jobs that have stopped leave up to `stopMargin_` unspent. The budget stays reached all the same, or they
  // would start again only to stop. That ends when its limit is raised, its period turns, or far more proves
  // to be left.
  std::optional<Money> reachedLimit_;
  Money stopMargin_;
};

}  // namespace trimtab::core
