#include "core/accounting/statement.h"

#include <algorithm>

namespace trimtab::core {

bool isIdle(api::Use use) { return use == api::Use::Idle || use == api::Use::UnusedReservation; }

void shareIdleTime(std::vector<StatementRow>& rows) {
  struct Sums {
    Money jobs;
    Money idle;

    double markup() const { return jobs > Money{} ? idle.usd() / jobs.usd() : 0; }
  };
  std::map<std::string, Sums> pools;
  for (const StatementRow& row : rows) {
    if (row.key.use == api::Use::Job) pools[row.key.pool].jobs += row.amounts.cost;
    if (isIdle(row.key.use)) pools[row.key.pool].idle += row.amounts.cost;
  }
  Sums all;
  for (const auto& [name, pool] : pools) {
    all.jobs += pool.jobs;
    if (pool.jobs <= Money{}) all.idle += pool.idle;
  }
  if (all.jobs <= Money{}) return;
  std::erase_if(rows, [](const StatementRow& row) { return isIdle(row.key.use); });
  for (StatementRow& row : rows) {
    if (row.key.use != api::Use::Job) continue;
    row.sharedIdle = row.amounts.cost * (pools.at(row.key.pool).markup() + all.markup());
    row.amounts.cost += row.sharedIdle;
  }
}

bool isColumn(const std::string& key) {
  return std::ranges::count(std::array{"namespace", "model", "pool", "accelerator", "capacity", "region",
                                       "cluster", "use", "day", "month"},
                            key) > 0;
}

std::string groupOf(const StatementRow& row, const std::string& key) {
  const api::LedgerKey& its = row.key;
  const auto orNone = [](const std::string& value) { return value.empty() ? "(none)" : value; };
  if (key == "pool") return its.pool;
  if (key == "accelerator") return its.accelerator;
  if (key == "capacity") return its.capacity;
  if (key == "region") return orNone(its.region);
  if (key == "cluster") return its.cluster;
  if (key == "use") return api::nameOf(its.use);
  if (key == "day") return formatDate(row.day);
  if (key == "month") return formatDate(row.day).substr(0, 7);
  if (its.use != api::Use::Job) return std::string("(") + api::nameOf(its.use) + ")";
  if (key == "namespace" || its.ns == api::kOtherName) return its.ns;
  // A model's name is free text, and must not pass for one of the groups in brackets.
  if (key == "model")
    return its.model.str().starts_with('(') && its.model != api::kOtherName ? '"' + its.model.str() + '"'
                                                                            : orNone(its.model);
  return orNone(valueOf(its.labels, key.starts_with("label:") ? key.substr(key.find(':') + 1) : key));
}

std::vector<Group> groupBy(const std::vector<StatementRow>& rows, const std::vector<std::string>& keys) {
  std::map<std::vector<std::string>, Group> byValues;
  for (const StatementRow& row : rows) {
    std::vector<std::string> values;
    values.reserve(keys.size());
    for (const std::string& key : keys) values.push_back(groupOf(row, key));
    Group& group = byValues[std::move(values)];
    group.amounts += row.amounts;
    group.sharedIdle += row.sharedIdle;
  }
  std::vector<Group> groups;
  for (auto& [values, group] : byValues) {
    group.values = values;
    groups.push_back(std::move(group));
  }
  if (keys.empty() || (keys.front() != "day" && keys.front() != "month"))
    std::ranges::stable_sort(groups, std::greater<>(), [](const Group& each) { return each.amounts.cost; });
  return groups;
}

Money projectMonth(Money soFar, Time began, Time now) {
  // A few minutes say little of a month.
  constexpr Duration kMinElapsed = 24h;
  const api::Day today = api::dayOf(now);
  const Duration elapsed = std::max(kMinElapsed, now - std::max<Time>(began, api::monthStart(today)));
  return soFar + soFar * (inSeconds(api::monthStart(today, 1) - now) / inSeconds(elapsed));
}

}  // namespace trimtab::core
