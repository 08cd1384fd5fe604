#include "core/accounting/budget_account.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace trimtab::core {
namespace {

using api::BudgetAction;
using api::Period;

// The first hours of a period say little of the rest, so its average is taken over at least this share of it.
constexpr double kMinShareElapsed = 0.1;

}  // namespace

bool BudgetAccount::replace(api::TrainingBudget budget) {
  const bool changed = budget.spec != budget_.spec;
  open_ = open_ && budget.spec.period == budget_.spec.period;
  budget_ = std::move(budget);
  return changed;
}

bool BudgetAccount::covers(const api::TrainingJob& job, const Labels& namespaceLabels) const {
  const api::BudgetSpec& spec = budget_.spec;
  const bool inScope = clusterWide_
                           ? !spec.namespaceSelector || spec.namespaceSelector->matches(namespaceLabels)
                           : job.meta.ns == budget_.meta.ns;
  return inScope && budget_.errors.empty() && spec.jobSelector.matches(job.meta.labels);
}

Time BudgetAccount::periodStartAt(Time now) const {
  const api::Day today = api::dayOf(now);
  switch (budget_.spec.period) {
    case Period::Daily:
      return today;
    case Period::Weekly:
      return today - (std::chrono::weekday(today) - std::chrono::Monday);
    case Period::Monthly:
      return api::monthStart(today);
    case Period::Total:
      break;
  }
  return budget_.meta.created;
}

std::optional<Time> BudgetAccount::periodEnd() const {
  if (budget_.spec.period == Period::Total) return std::nullopt;
  if (budget_.spec.period == Period::Monthly) return api::monthStart(api::dayOf(periodStart_), 1);
  return periodStart_ + (budget_.spec.period == Period::Weekly ? 7 * 24h : 24h);
}

void BudgetAccount::open(const api::BudgetCursor& cursor, Time at) {
  open_ = true;
  periodStart_ = cursor.periodStart;
  spent_ = {cursor.spent, at, load_.rate};
  reachedLimit_ = cursor.reachedLimit;
  stopMargin_ = cursor.stopMargin;
}

void BudgetAccount::recallStatus(Time now) {
  const api::BudgetStatus& stored = budget_.status;
  const bool samePeriod = budget_.spec.period == Period::Total ? stored.periodStart.has_value()
                                                               : stored.periodStart == periodStart_;
  if (samePeriod && stored.spent > spent_.at(now) + Money::fromUsd(0.01))
    spent_ = {stored.spent, now, load_.rate};
}

bool BudgetAccount::hasRoomAfterAll(Time now) const {
  constexpr double kWorthResuming = 0.02;
  return reachedLimit_ &&
         spent_.at(now) + setAside() < *reachedLimit_ * (1 - kWorthResuming) - stopMargin_ * 2;
}

void BudgetAccount::shift(const BudgetLoad& before, const BudgetLoad& after, Money correction, Time now) {
  load_.add(before, -1);
  load_.add(after, 1);
  spent_ = {std::max(Money{}, spent_.at(now) + correction), std::max(now, spent_.since), load_.rate};
}

bool BudgetAccount::update(Time now) {
  const auto before = std::pair(periodStart_, reachedLimit_.has_value());
  if (now >= periodEnd().value_or(kNever)) {
    const Time start = periodStartAt(now);
    open({start, std::min(spent_.at(now), load_.rate * (now - start))}, now);
  }
  spent_ = {spent_.at(now), std::max(now, spent_.since), load_.rate};
  const auto limit = budget_.spec.limit;
  if (!limit || limit > reachedLimit_ || hasRoomAfterAll(now)) reachedLimit_.reset();
  if (!reachedLimit_) stopMargin_ = load_.stopping;
  if (limit && (reachedLimit_ || spent_.at(now) + setAside() >= *limit)) reachedLimit_ = limit;
  return before != std::pair(periodStart_, reachedLimit_.has_value());
}

Time BudgetAccount::nextUpdate() const {
  const Time end = periodEnd().value_or(kNever);
  if (hasRoomAfterAll(spent_.since)) return spent_.since;
  if (!budget_.spec.limit || reachedLimit_) return end;
  const Money room = *budget_.spec.limit - spent_.settled - setAside();
  if (room <= Money{}) return spent_.since;
  return spent_.rate > HourlyRate{}
             ? std::min(end, spent_.since + fromSeconds(room.usd() / spent_.rate.usd() * 3600) + 1ms)
             : end;
}

std::optional<BudgetView> BudgetAccount::viewFor(const BudgetLoad& own, Time now) const {
  const api::BudgetSpec& spec = budget_.spec;
  if (spec.action == BudgetAction::Warn) return std::nullopt;
  return BudgetView{.name = budget_.meta.ns + "/" + budget_.meta.name,
                    .suspends = spec.action == BudgetAction::Suspend,
                    .limit = spec.limit,
                    .reached = reachedLimit_.has_value(),
                    .room = reachedLimit_
                                ? Money{}
                                : spec.limit.value_or(Money{}) - spent_.at(now) -
                                      (load_.setAside + load_.starting) + own.setAside + own.starting,
                    .maxHourly = spec.maxHourly,
                    .othersHourly = load_.promised - own.promised,
                    .periodEnd = periodEnd()};
}

// It is the period's average rate kept up, or what the running jobs will add if that is more.
Money BudgetAccount::projectionAt(Time now) const {
  const Money spent = spent_.at(now);
  const auto end = periodEnd();
  if (!end) return spent + load_.remaining;
  const double elapsed =
      std::max(inSeconds(now - periodStart_), kMinShareElapsed * inSeconds(*end - periodStart_));
  return spent + std::max(spent * (inSeconds(*end - now) / elapsed),
                          std::min(load_.remaining, load_.promised * (*end - now)));
}

api::Condition BudgetAccount::reachedCondition(Time now) const {
  const api::BudgetSpec& spec = budget_.spec;
  const auto condition = [&](bool holds, const char* reason, std::string message) {
    return api::Condition{"Reached", holds, reason, std::move(message), now, budget_.meta.generation};
  };
  if (spec.limit == Money{} && spec.action == BudgetAction::Suspend)
    return condition(true, "EmergencyStop",
                     "limitUSD is 0, so every job is stopped; raise it to let them go on");
  if (reachedLimit_) {
    constexpr std::array kEffects{
        "is reached, but jobs go on, because the action is Warn", "is reached, so no new job starts",
        "is reached, counting what is set aside for running jobs, so those with a checkpoint stop and no new "
        "job starts"};
    return condition(true, "LimitReached",
                     fmt::format("the limit of {} {}", formatMoney(*spec.limit),
                                 kEffects.at(static_cast<std::size_t>(spec.action))));
  }
  if (spec.maxHourly && load_.promised > *spec.maxHourly)
    return condition(true, "RateExceeded",
                     fmt::format("the jobs spend more than maxHourlyUSD, {}", formatRate(*spec.maxHourly)));
  if (spec.limit && projectionAt(now) > *spec.limit)
    return condition(false, "OnCourseToPass",
                     fmt::format("the jobs are on course to spend more than {}", formatMoney(*spec.limit)));
  return condition(false, "WithinLimit", "the jobs are within the budget");
}

api::BudgetStatus BudgetAccount::statusAt(Time now) const {
  const auto inCents = [](Money money) {
    return money.usd() < 1 ? money : Money::fromUsd(std::round(money.usd() * 100) / 100);
  };
  api::BudgetStatus status{inCents(spent_.at(now)), inCents(projectionAt(now)), load_.rate, periodStart_,
                           budget_.status.conditions};
  api::setCondition(status.conditions, reachedCondition(now));
  const auto ignored = [&](const char* reason, std::string message) {
    api::setCondition(status.conditions,
                      {"SpecIgnored", true, reason, std::move(message), now, budget_.meta.generation});
  };
  if (!budget_.errors.empty()) {
    ignored("InvalidSpec", budget_.errors.front().path + ": " + budget_.errors.front().message);
  } else if (budget_.spec.namespaceSelector && !clusterWide_) {
    ignored("NotInOperatorNamespace",
            "spec.namespaceSelector counts only in the operator's namespace, so this budget covers its own; "
            "remove the field, or move the budget");
  } else {
    api::removeCondition(status.conditions, "SpecIgnored");
  }
  return status;
}

}  // namespace trimtab::core
