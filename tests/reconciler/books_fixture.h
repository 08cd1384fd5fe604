// A cluster whose operator keeps a ledger, and can be replaced by another.
#pragma once

#include "tests/reconciler/cloud_fixture.h"

namespace trimtab::core {

class BooksTest : public CloudTest {
 protected:
  // It is a Monday, at noon.
  BooksTest() {
    now = parseTime("2027-01-04T12:00:00Z").value();
    reconciler.bookkeeper().open(std::nullopt, now);
  }

  // Advances the clock, and carries out the writes of the ledger and the budgets.
  void pass(Duration length);
  // The operator dies, and another takes over after `outage`, with whatever was stored.
  void restart(Duration outage, const std::function<void()>& meanwhile = [] {});
  void label(const std::string& job, Labels labels);
  void setBudget(const std::string& name, const std::string& spec, const std::string& ns = "own");

  // Returns the dollars of the stored rows that match.
  double entered(const std::function<bool(api::Day, const api::LedgerKey&)>& matches) const;
  double entered(api::Use use) const;
  double total() const;

  std::map<std::string, api::LedgerFile> files;
  std::map<std::string, api::TrainingBudget> budgets;
  std::set<std::string> deletedMeanwhile;
  int filesBeforeFailure = -1;  // If it is not negative, each write fails after this many of its files.
};

}  // namespace trimtab::core
