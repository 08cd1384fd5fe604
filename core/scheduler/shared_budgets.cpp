#include "core/scheduler/shared_budgets.h"

#include <algorithm>

#include <fmt/core.h>

namespace trimtab::core {
namespace {

using planner::Objection;
using planner::RejectReason;

// A job that has only lost its nodes, or is between two placements, is still under way.
bool isUnderWay(const api::JobStatus& status) {
  return !status.attempts.empty() && status.attempts.back().end != api::AttemptEnd::Suspended &&
         status.attempts.back().end != api::AttemptEnd::Finished;
}

// A new period is no help to a job that needs more than the whole limit.
std::string cureFor(const BudgetView& budget, Money needed = {}) {
  return budget.periodEnd && budget.limit > needed
             ? fmt::format("the job is tried again at {}, or when limitUSD is raised",
                           formatTime(*budget.periodEnd))
             : "the job goes on when limitUSD is raised";
}

}  // namespace

std::string budgetStop(const api::TrainingJob& job, std::span<const BudgetView> budgets) {
  const api::Attempt* live = job.status.live();
  const bool losesNothing = job.spec.checkpoint || live == nullptr || !live->runningTime;
  if (const auto stop = std::ranges::find_if(budgets, &BudgetView::isEmergencyStop); stop != budgets.end())
    return fmt::format("TrainingBudget {} has limitUSD 0, which stops every job{}; {}", stop->name,
                       job.spec.checkpoint ? "" : ", and one with no checkpoint loses its work",
                       cureFor(*stop));
  for (const BudgetView& budget : budgets) {
    if (budget.reached && (budget.suspends ? losesNothing : !isUnderWay(job.status)))
      return fmt::format("TrainingBudget {} has too little of its {} left; {}", budget.name,
                         formatMoney(*budget.limit), cureFor(budget));
  }
  for (const BudgetView& budget : budgets) {
    if (budget.suspends && budget.maxHourly && live != nullptr && !live->end && job.spec.checkpoint &&
        budget.aheadHourly + live->placement.hourly > *budget.maxHourly)
      return fmt::format("the jobs of TrainingBudget {} spend more than its maxHourlyUSD of {}", budget.name,
                         formatRate(*budget.maxHourly));
  }
  return "";
}

bool waitsForBudget(const api::JobStatus& status, const std::string& name) {
  const api::Condition* placed = api::findCondition(status.conditions, "Placed");
  return status.live() == nullptr && placed != nullptr &&
         placed->message.find("TrainingBudget " + name + " ") != std::string::npos;
}

std::optional<Objection> budgetObjection(const api::TrainingJob& job, std::span<const BudgetView> budgets,
                                         HourlyRate rate, Money needed) {
  for (const BudgetView& budget : budgets) {
    if (budget.suspends && budget.limit && needed > budget.room) {
      return Objection{
          RejectReason::OverBudget,
          fmt::format("TrainingBudget {} has {} left, and the job needs {} {}; {}", budget.name,
                      formatMoney(std::max(budget.room, Money{})), formatMoney(needed),
                      job.spec.checkpoint ? "to start" : "to start and to finish, as it has no checkpoint",
                      cureFor(budget, needed))};
    }
    if (budget.maxHourly && rate > *budget.maxHourly) {
      return Objection{
          RejectReason::OverBudget,
          fmt::format(
              "it costs {}, and TrainingBudget {} allows {}; raise maxHourlyUSD, or ask for fewer chips",
              formatRate(rate), budget.name, formatRate(*budget.maxHourly))};
    }
  }
  for (const BudgetView& budget : budgets) {
    if (budget.maxHourly && budget.othersHourly + rate > *budget.maxHourly) {
      return Objection{
          RejectReason::OverQuota,
          fmt::format("it costs {}, and other jobs spend {} of the {} that TrainingBudget {} allows",
                      formatRate(rate), formatRate(budget.othersHourly), formatRate(*budget.maxHourly),
                      budget.name)};
    }
  }
  return std::nullopt;
}

}  // namespace trimtab::core
