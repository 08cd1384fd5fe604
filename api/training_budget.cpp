#include "api/training_budget.h"

#include "api/codec.h"

namespace trimtab::api {

static void fields(Reader& io, BudgetSpec& spec) {
  io("jobSelector", spec.jobSelector);
  io("namespaceSelector", spec.namespaceSelector);
  io("limitUSD", spec.limit);
  io("period", spec.period);
  io("maxHourlyUSD", spec.maxHourly);
  io("action", spec.action);
}

static void fields(auto& io, BudgetStatus& status) {
  io("spentUSD", status.spent);
  io("projectedUSD", status.projected);
  io("hourlyUSD", status.hourly);
  io("periodStart", status.periodStart);
  io("conditions", status.conditions);
}

TrainingBudget parseTrainingBudget(const Json& object) {
  TrainingBudget budget;
  Reader io(object, "", budget.errors);
  io("metadata", budget.meta);
  io("spec", budget.spec);
  io("status", budget.status);
  return budget;
}

Json toJson(const BudgetStatus& status) { return Writer::toJson(status); }

}  // namespace trimtab::api
