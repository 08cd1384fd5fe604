#pragma once

#include "api/common.h"

namespace trimtab::api {

enum class Period { Daily, Weekly, Monthly, Total };
constexpr auto spellings(Period) { return std::array{"Day", "Week", "Month", "Total"}; }

enum class BudgetAction { Warn, Hold, Suspend };
constexpr auto spellings(BudgetAction) { return std::array{"Warn", "Hold", "Suspend"}; }

struct BudgetSpec {
  LabelSelector jobSelector;
  std::optional<LabelSelector> namespaceSelector;
  std::optional<Money> limit;
  Period period = Period::Monthly;
  std::optional<HourlyRate> maxHourly;
  BudgetAction action = BudgetAction::Suspend;

  bool operator==(const BudgetSpec&) const = default;
};

struct BudgetStatus {
  Money spent;
  Money projected;
  HourlyRate hourly;
  std::optional<Time> periodStart;
  Conditions conditions;

  bool operator==(const BudgetStatus&) const = default;
};

struct TrainingBudget {
  static constexpr const char* kKind = "TrainingBudget";

  Meta meta;
  BudgetSpec spec;
  BudgetStatus status;
  std::vector<FieldError> errors;  // The spec is usable only if there are none.
};

// Never fails, so that one bad object cannot hide the others; see TrainingBudget::errors.
TrainingBudget parseTrainingBudget(const Json& object);

Json toJson(const BudgetStatus& status);

}  // namespace trimtab::api
