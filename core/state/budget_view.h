// A TrainingBudget as one of its jobs sees it. Those that only warn are left out.
#pragma once

#include <optional>
#include <string>

#include "base/money.h"

namespace trimtab::core {

struct BudgetView {
  std::string name;       // It has its namespace before it.
  bool suspends = false;  // It stops running jobs, and does not only hold new ones.
  std::optional<Money> limit;
  bool reached = false;
  Money room;  // This much of the limit is neither spent, nor set aside for other jobs.
  std::optional<HourlyRate> maxHourly;
  HourlyRate othersHourly;  // Other jobs spend this, or have been promised it.
  std::optional<Time> periodEnd;
  HourlyRate aheadHourly;  // If the jobs spend more than maxHourly, those that go before this one spend this.

  bool isEmergencyStop() const { return suspends && limit == Money{}; }
};

}  // namespace trimtab::core
