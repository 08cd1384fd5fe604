// What the TrainingBudgets that cover a job allow it.
#pragma once

#include <span>

#include "api/training_job.h"
#include "core/planner/reject_reason.h"
#include "core/state/budget_view.h"

namespace trimtab::core {

// Says why the job may hold no chips, or returns an empty string if it may.
std::string budgetStop(const api::TrainingJob& job, std::span<const BudgetView> budgets);

// `needed` is the least that an attempt at this rate would spend.
std::optional<planner::Objection> budgetObjection(const api::TrainingJob& job,
                                                  std::span<const BudgetView> budgets, HourlyRate rate,
                                                  Money needed);

// Whether the job's status gives this budget, as namespace/name, as a reason why it is not running.
bool waitsForBudget(const api::JobStatus& status, const std::string& name);

}  // namespace trimtab::core
