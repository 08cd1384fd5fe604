#include "cli/report.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/csv.h"
#include "cli/table.h"
#include "cli/terminal.h"

namespace trimtab::cli {
namespace {

using report::Entry;

constexpr std::size_t kMaxRows = 50;
constexpr std::size_t kMaxAdvice = 10;

Json orNull(std::optional<double> value) { return value ? Json(*value) : Json(); }
Json orNull(std::optional<Money> money) { return money ? Json(money->usd()) : Json(); }

// This is averaged over all of its time, including the idle time.
std::optional<double> overall(std::optional<double> whileActive, const planner::Usage& usage) {
  if (usage.idleShare == 1.0) return 0;
  return whileActive ? std::optional(*whileActive * (1 - usage.idleShare.value_or(0))) : std::nullopt;
}

Json toJson(const planner::Finding& finding) {
  return {{"finding", api::nameOf(finding.waste)},
          {"savingUSD", orNull(finding.saving)},
          {"confidence", api::nameOf(finding.confidence)},
          {"advice", finding.advice}};
}

Json toJson(const Entry& entry) {
  const planner::Usage& usage = entry.usage;
  Json json = {{"namespace", entry.ns},
               {"kind", entry.owner.kind},
               {"name", entry.owner.name},
               {"model", entry.model},
               {"labels", entry.owner.labels},
               {"accelerator", usage.accelerator},
               {"capacity", usage.cost || !usage.priceAssumed ? Json(api::nameOf(usage.capacity)) : Json()},
               {"chips", usage.chips},
               {"chipHours", usage.chipHours},
               {"costUSD", orNull(usage.cost)},
               {"priceAssumed", usage.priceAssumed},
               {"busy", orNull(overall(usage.busy, usage))},
               {"compute", orNull(overall(usage.compute, usage))},
               {"memory", orNull(usage.memory)},
               {"finding", nullptr},
               {"savingUSD", 0},
               {"confidence", nullptr},
               {"advice", nullptr},
               {"findings", Json::array()}};
  for (const planner::Finding& finding : entry.findings) json["findings"].push_back(toJson(finding));
  if (!entry.findings.empty()) json.update(toJson(entry.findings.front()));
  return json;
}

}  // namespace

report::Subtotal grandTotal(const report::Report& report) {
  report::Subtotal all;
  for (const report::Subtotal& each : totalsBy(report, "kind"))
    all = {"", all.entries + each.entries, all.cost + each.cost, all.saving + each.saving};
  return all;
}

std::string headline(const report::Report& report) {
  const report::Subtotal all = grandTotal(report);
  const std::string span =
      fmt::format("In the {} to {}", formatDuration(report.asked.end() - report.asked.start),
                  formatTime(report.asked.end()));
  if (all.entries == 0)
    return span +
           ", no accelerator was seen. If there were some, check that Prometheus keeps its data that long, "
           "and run trimtab doctor.";
  return fmt::format("{}, accelerators cost {}, and {} of that could have been saved.", span,
                     formatMoney(all.cost), formatMoney(all.saving));
}

std::vector<const Entry*> entriesToShow(const report::Report& report) {
  std::vector<const Entry*> entries;
  entries.reserve(report.workloads.size());
  for (const Entry& each : report.workloads) entries.push_back(&each);
  for (const Entry& each : report.nodes) {
    if (!each.findings.empty()) entries.push_back(&each);
  }
  std::ranges::stable_sort(entries, std::greater<>(), &Entry::saving);
  return entries;
}

std::vector<std::string> cellsOf(const Entry& entry) {
  const planner::Usage& usage = entry.usage;
  const auto money = [](std::optional<Money> each) { return each ? formatMoney(*each) : "-"; };
  const planner::Finding* finding = entry.findings.empty() ? nullptr : &entry.findings.front();
  const char* verdict = usage.idleShare ? "-" : "unknown";
  return {entry.ns.empty() ? "-" : entry.ns,
          entry.owner.kind + "/" + entry.owner.name,
          fmt::format("{} x {}", usage.chips, usage.accelerator),
          fmt::format("{:.{}f}", usage.chipHours, usage.chipHours < 10 ? 2 : 0),
          usage.cost ? formatMoney(*usage.cost) : "unknown",
          percent(overall(usage.busy, usage)),
          percent(overall(usage.compute, usage)),
          percent(usage.memory),
          finding != nullptr ? api::nameOf(finding->waste) : verdict,
          finding != nullptr ? money(finding->saving) : "-",
          finding != nullptr ? api::nameOf(finding->confidence) : "-"};
}

std::string reportTable(const report::Report& report, const std::vector<std::string>& keys) {
  const auto entries = entriesToShow(report);
  std::vector<Row> rows{kReportColumns};
  std::vector<Row> advice;
  for (const Entry* entry : std::span(entries).first(std::min(entries.size(), kMaxRows))) {
    rows.push_back(cellsOf(*entry));
    if (!entry->findings.empty() && advice.size() < kMaxAdvice)
      advice.push_back({rows.back()[1], entry->findings.front().advice + "."});
  }
  std::string text = paint(Colour::Bold, headline(report)) + "\n";
  if (!entries.empty()) text += "\n" + formatTable(rows);
  if (entries.size() > kMaxRows)
    text += fmt::format("The other formats list {} more.\n", entries.size() - kMaxRows);
  Money unlisted;
  for (const Entry& node : report.nodes)
    unlisted += node.findings.empty() ? node.usage.cost.value_or(Money{}) : Money{};
  if (unlisted > Money{})
    text += fmt::format("Nodes that were booting or briefly unused cost another {}; -o csv lists them.\n",
                        formatMoney(unlisted));
  if (!advice.empty()) text += "\n" + formatTable(advice);
  for (const std::string& key : keys) {
    std::vector<Row> totals{{"BY " + key, "COST", "SAVING"}};
    for (const report::Subtotal& each : totalsBy(report, key))
      totals.push_back({each.group, formatMoney(each.cost), formatMoney(each.saving)});
    if (totals.size() > 1) text += "\n" + formatTable(totals);
  }
  for (const std::string& note : report.notes)
    text += "\n" + paint(Colour::Yellow, "Note: ") + printable(note);
  return text + (report.notes.empty() ? "" : "\n");
}

std::string reportJson(const report::Report& report, const std::vector<std::string>& keys) {
  const report::Subtotal all = grandTotal(report);
  Json json = {{"start", formatTime(report.asked.start)},
               {"end", formatTime(report.asked.end())},
               {"stepSeconds", inSeconds(report.span.step)},
               {"costUSD", all.cost.usd()},
               {"savingUSD", all.saving.usd()},
               {"workloads", Json::array()},
               {"nodes", Json::array()},
               {"notes", report.notes}};
  for (const Entry& each : report.workloads) json["workloads"].push_back(toJson(each));
  for (const Entry& each : report.nodes) json["nodes"].push_back(toJson(each));
  for (const std::string& key : keys) {
    Json& totals = json["totals"][key] = Json::array();
    for (const report::Subtotal& each : totalsBy(report, key))
      totals.push_back(
          {{"group", each.group}, {"costUSD", each.cost.usd()}, {"savingUSD", each.saving.usd()}});
  }
  return dumpJson(json, 2) + "\n";
}

std::string reportCsv(const report::Report& report, const std::vector<std::string>& keys) {
  const std::vector<std::string> columns{
      "namespace", "kind", "name",    "model",  "accelerator", "capacity",  "chips",      "chipHours",
      "costUSD",   "busy", "compute", "memory", "finding",     "savingUSD", "confidence", "advice"};
  std::vector<std::string> labels = keys;
  std::erase_if(labels, [&](const std::string& key) { return std::ranges::count(columns, key) > 0; });
  std::vector<Json> fields(columns.begin(), columns.end());
  fields.insert(fields.end(), labels.begin(), labels.end());
  std::string text = csvLine(fields);
  for (const auto* entries : {&report.workloads, &report.nodes}) {
    for (const Entry& entry : *entries) {
      const Json json = toJson(entry);
      fields.clear();
      for (const std::string& column : columns) fields.push_back(json[column]);
      for (const std::string& key : labels) fields.emplace_back(groupOf(entry, key));
      text += csvLine(fields);
    }
  }
  return text;
}

}  // namespace trimtab::cli
