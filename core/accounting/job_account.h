// Follows one job's meter, and charges what it spends to the pools whose chips it holds.
#pragma once

#include "api/training_job.h"
#include "core/accounting/journal.h"
#include "core/scheduler/snapshot.h"

namespace trimtab::core {

// What a job weighs on each budget that covers it.
struct BudgetLoad {
  HourlyRate rate;
  HourlyRate promised;  // It has this much of maxHourlyUSD, for the chips that it holds or waits for.
  Money setAside;       // It will spend this before it can be stopped.
  Money stopping;       // This much of that is for a save, and may go unspent.
  Money starting;       // It has been let in on the strength of this much, and holds no chips yet.
  Money remaining;      // It should spend this before it finishes.

  void add(const BudgetLoad& other, int sign);
};

// Returns what the job had spent by then, as nearly as its status tells.
Money spentBy(const api::TrainingJob& job, Time time);

// Whether the job spends, or is about to.
bool needsAccount(const api::JobStatus& status);

class JobAccount {
 public:
  // The cursor holds at the time `at`.
  JobAccount(api::JobCursor cursor, Time at);
  // Opens an account in which the job's spend before the time `at` counts as entered.
  JobAccount(const api::TrainingJob& job, Time at);

  // Charges what the job has spent up to its latest status, and takes its new rates. Its rows get these
  // labels. Returns whether the rates or the rows differ from before.
  bool follow(const api::TrainingJob& job, const Labels& labels, const Snapshot& snapshot,
              const planner::Assumptions& assumed, Journal& journal, Time now);
  // Charges the time up to `to`, in which nothing has changed.
  void advance(Journal& journal, Time to);
  // The job has been deleted, and has spent nothing since this time.
  void close(Journal& journal, Time end);

  Money spentAt(Time now) const { return cursor_.cost + load_.rate * (now - at_); }
  const BudgetLoad& load() const { return load_; }
  api::JobCursor& cursor() { return cursor_; }
  const api::JobCursor& cursor() const { return cursor_; }

 private:
  void charge(Journal& journal, Money cost, Money baseline, Time to);

  api::JobCursor cursor_;
  Time at_;
  BudgetLoad load_;
  bool hasBaseline_ = false;
};

}  // namespace trimtab::core
