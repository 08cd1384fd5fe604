// trimtab costs: reads the ledger, and adds it up.
#pragma once

#include "cli/dates.h"
#include "cli/session.h"
#include "core/accounting/statement.h"

namespace trimtab::cli {

struct CostsOptions {
  std::string operatorNamespace;  // If it is empty, the ledger is looked for.
  bool shareIdle = false;
  std::string billingAccount = "trimtab";
  std::string provider = "Google Cloud";
};

struct Statement {
  api::Day first;
  api::Day last;
  Time began;      // The ledger knows nothing from before this.
  Time enteredTo;  // Nor does it from after this.
  std::vector<std::string> labels;
  std::vector<core::StatementRow> rows;
  Money monthSoFar;  // These two are for the current month, whatever the range.
  Money monthProjected;
};

// Returns the head, and the days of the months that the range or the current month touches.
Result<std::vector<api::LedgerFile>> readLedger(Session& session, const CostsOptions& options,
                                                TimeRange range, Time now);

// The ledger is daily, so the range is widened to whole days. `ns`, if not empty, keeps to one namespace's
// jobs.
Result<Statement> statementOf(const std::vector<api::LedgerFile>& files, TimeRange range,
                              const std::string& ns, bool shareIdle, Time now);

// `format` is table, json, csv or focus.
Result<std::string> costsText(const Statement& statement, const std::vector<std::string>& keys,
                              const std::string& format, const CostsOptions& options);
// In version 1.2 of the FinOps Open Cost and Usage Specification.
std::string focusCsv(const Statement& statement, const CostsOptions& options);

}  // namespace trimtab::cli
