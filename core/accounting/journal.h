// Enters spend in the ledger's days. A pool's bill comes from its nodes alone, and whatever of it no job or
// other pod was charged for is idle time. So the total is right even where a job's share is only an estimate.
#pragma once

#include "api/ledger.h"

namespace trimtab::core {

class Journal {
 public:
  // The head must outlive the journal.
  explicit Journal(api::LedgerHead& head) : head_(head), firstOpenDay_(api::dayOf(head.time)) {}

  // These two spread the amount evenly over the days between the two times. It is negative for a correction.
  void charge(const api::LedgerKey& key, const api::Amounts& amounts, Time from, Time to);
  void bill(const std::string& pool, Money amount, Time from, Time to);

  // Enters what is left of the pool's bill as its idle time.
  void enterIdleTime(api::PoolCursor& pool);
  // Must follow enterIdleTime() for every pool. Nothing more is entered on any day before this time's.
  void closeUpTo(Time now);

 private:
  void enter(api::Day day, const api::LedgerKey& key, const api::Amounts& amounts);
  std::vector<std::pair<api::Day, double>> daysOf(Time from, Time to) const;

  api::LedgerHead& head_;
  api::Day firstOpenDay_;
  std::map<std::string, std::map<api::Day, Money>> unassigned_;  // The first key is a pool.
};

}  // namespace trimtab::core
