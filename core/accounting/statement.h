// What the ledger says of a range of days.
#pragma once

#include "api/ledger.h"

namespace trimtab::core {

struct StatementRow {
  api::Day day;
  api::LedgerKey key;
  api::Amounts amounts;
  Money sharedIdle;  // This much of its cost is idle time that has been shared out.
};

bool isIdle(api::Use use);

// Moves each pool's idle time onto the jobs that used the pool, in proportion to their cost. That of a pool
// which no job used goes to all jobs. If there are none, it stays as it is.
void shareIdleTime(std::vector<StatementRow>& rows);

// Whether rows can be grouped by this, beside the ledger's labels.
bool isColumn(const std::string& key);
// `key` is a column, or a label with or without "label:".
std::string groupOf(const StatementRow& row, const std::string& key);

struct Group {
  std::vector<std::string> values;
  api::Amounts amounts;
  Money sharedIdle;
};

// The dearest comes first, or the earliest if the first key is the day or the month.
std::vector<Group> groupBy(const std::vector<StatementRow>& rows, const std::vector<std::string>& keys);

// Returns what the month should cost, if the ledger's average for it so far is kept up.
Money projectMonth(Money soFar, Time began, Time now);

}  // namespace trimtab::core
