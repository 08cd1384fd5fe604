// Reads and writes the ledger and the budgets' statuses, and exports what they say.
#pragma once

#include "base/threads.h"
#include "controllers/connections.h"
#include "core/reconciler/reconciler.h"

namespace trimtab::controllers {

class LedgerCalls {
 public:
  LedgerCalls(const Connections& connections, Mailbox& mailbox, core::Reconciler& reconciler,
              std::string ownNamespace, std::string teamLabel)
      : to_(connections),
        mailbox_(mailbox),
        reconciler_(reconciler),
        ns_(std::move(ownNamespace)),
        teamLabel_(std::move(teamLabel)) {}

  // Gives the stored ledger to the Reconciler. It tries until the API server answers, or it is stopped.
  void load(const std::stop_token& stop);
  // Starts the writes that are due, and returns when the next one is.
  Time startDue(Time now);

 private:
  Result<> store(const api::LedgerFile& file) const;
  bool store(const core::BudgetWrite& write) const;
  void exportFigures(Time now);

  Connections to_;
  Mailbox& mailbox_;
  core::Reconciler& reconciler_;
  std::string ns_;
  std::string teamLabel_;
  WorkerPool worker_{1};  // It is last so that it stops first.
};

}  // namespace trimtab::controllers
