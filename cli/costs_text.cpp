// A statement of costs as a table, as JSON and as CSV.
#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/costs.h"
#include "cli/csv.h"
#include "cli/table.h"
#include "cli/terminal.h"

namespace trimtab::cli {
namespace {

using Keys = std::vector<std::string>;

struct Totals {
  api::Amounts all;
  Money idle;
};

Totals totalsOf(const Statement& statement) {
  Totals totals;
  for (const core::StatementRow& row : statement.rows) {
    totals.all += row.amounts;
    totals.idle += core::isIdle(row.key.use) ? row.amounts.cost : row.sharedIdle;
  }
  return totals;
}

// Idle time has no baseline, so it counts against the savings.
Money savingsOf(const api::Amounts& amounts) { return amounts.baseline - amounts.cost; }

Result<> checkKeys(const Statement& statement, const Keys& keys) {
  for (const std::string& key : keys) {
    const std::string label = key.starts_with("label:") ? key.substr(key.find(':') + 1) : key;
    const auto hasIt = [&](const core::StatementRow& row) { return row.key.labels.contains(label); };
    if (core::isColumn(key) || std::ranges::count(statement.labels, label) > 0 ||
        std::ranges::any_of(statement.rows, hasIt))
      continue;
    return fail(
        fmt::format("--by: the ledger is not kept by \"{}\"; use namespace, model, pool, accelerator, "
                    "capacity, region, cluster, use, "
                    "day, month or {}, or add the label to the chart's ledger.labels",
                    printable(key), join(statement.labels, ", ")));
  }
  return {};
}

std::string asTable(const Statement& statement, const Keys& keys) {
  if (statement.last < api::dayOf(statement.began))
    return fmt::format("The cost through {} is unknown, because the ledger began on {}.\n",
                       formatDate(statement.last), formatDate(statement.began));
  const Totals totals = totalsOf(statement);
  std::string text =
      paint(Colour::Bold,
            fmt::format("From {} through {} (UTC), the cost was {}, of which {} was for idle nodes.",
                        formatDate(std::max(statement.first, api::dayOf(statement.began))),
                        formatDate(statement.last), formatMoney(totals.all.cost), formatMoney(totals.idle))) +
      "\n";
  std::vector<Row> rows{keys};
  for (std::string& heading : rows.front())
    std::ranges::transform(heading, heading.begin(), [](unsigned char each) { return std::toupper(each); });
  rows.front().insert(rows.front().end(), {"COST", "CHIP-HOURS", "BASELINE", "SAVINGS"});
  const bool shared = std::ranges::any_of(
      statement.rows, [](const core::StatementRow& row) { return row.sharedIdle != Money{}; });
  if (shared) rows.front().emplace_back("IDLE SHARE OF COST");
  for (const core::Group& group : core::groupBy(statement.rows, keys)) {
    Row& row = rows.emplace_back(group.values);
    row.insert(row.end(), {formatMoney(group.amounts.cost), fmt::format("{:.2f}", group.amounts.chipHours),
                           formatMoney(group.amounts.baseline), formatMoney(savingsOf(group.amounts))});
    if (shared) row.push_back(formatMoney(group.sharedIdle));
  }
  if (rows.size() > 1) {
    const Money savings = savingsOf(totals.all);
    text += fmt::format(
        "\n{}\nThe baseline is each job's work as first asked, on on-demand capacity. Counting idle time, "
        "the cost was {} {} than that.\n",
        formatTable(rows), formatMoney(std::max(savings, Money{} - savings)),
        savings < Money{} ? "more" : "less");
  }
  text += fmt::format("This month has cost {} so far, and should come to {} at that rate.\n",
                      formatMoney(statement.monthSoFar), formatMoney(statement.monthProjected));
  const auto toSecond = [](Time time) { return formatTime(std::chrono::floor<std::chrono::seconds>(time)); };
  return text + fmt::format("The ledger began at {}, and was last written at {}.\n",
                            toSecond(statement.began), toSecond(statement.enteredTo));
}

std::string asJson(const Statement& statement, const Keys& keys) {
  const Totals totals = totalsOf(statement);
  Json json = {
      {"since", formatDate(statement.first)},
      {"until", formatDate(statement.last)},
      {"ledgerStart", formatTime(statement.began)},
      {"ledgerEnd", formatTime(statement.enteredTo)},
      {"totalUSD", totals.all.cost.usd()},
      {"idleUSD", totals.idle.usd()},
      {"baseline", "as_asked_on_demand"},
      {"baselineUSD", totals.all.baseline.usd()},
      {"savingsUSD", savingsOf(totals.all).usd()},
      {"month", {{"spentUSD", statement.monthSoFar.usd()}, {"projectedUSD", statement.monthProjected.usd()}}},
      {"rows", Json::array()}};
  for (const core::Group& group : core::groupBy(statement.rows, keys)) {
    Json values = Json::object();
    for (std::size_t index = 0; index < keys.size(); ++index) values[keys[index]] = group.values[index];
    json["rows"].push_back({{"group", values},
                            {"costUSD", group.amounts.cost.usd()},
                            {"sharedIdleUSD", group.sharedIdle.usd()},
                            {"chipHours", group.amounts.chipHours},
                            {"baselineUSD", group.amounts.baseline.usd()},
                            {"savingsUSD", savingsOf(group.amounts).usd()}});
  }
  return dumpJson(json, 2) + "\n";
}

std::string asCsv(const Statement& statement, const Keys& keys) {
  std::vector<Json> fields(keys.begin(), keys.end());
  for (const char* heading : {"costUSD", "sharedIdleUSD", "chipHours", "baselineUSD", "savingsUSD"})
    fields.emplace_back(heading);
  std::string text = csvLine(fields);
  for (const core::Group& group : core::groupBy(statement.rows, keys)) {
    fields.assign(group.values.begin(), group.values.end());
    for (const double figure : {group.amounts.cost.usd(), group.sharedIdle.usd(), group.amounts.chipHours,
                                group.amounts.baseline.usd(), savingsOf(group.amounts).usd()})
      fields.emplace_back(figure);
    text += csvLine(fields);
  }
  return text;
}

}  // namespace

Result<std::string> costsText(const Statement& statement, const Keys& keys, const std::string& format,
                              const CostsOptions& options) {
  if (const auto known = checkKeys(statement, keys); !known) return fail(known.error());
  if (format == "focus") return focusCsv(statement, options);
  if (format == "csv") return asCsv(statement, keys);
  return format == "json" ? asJson(statement, keys) : asTable(statement, keys);
}

}  // namespace trimtab::cli
