#include "operator/observe.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "base/threads.h"
#include "cli/report/report.h"
#include "cli/report/unmanaged.h"

namespace trimtab {
namespace {

constexpr std::size_t kMaxOfEachKind = 100;
constexpr int kReportsAWindow = 96;

bool isServed(const report::Entry& entry, const Settings& settings) {
  return settings.namespaces.empty() || entry.ns.empty() ||
         std::ranges::count(settings.namespaces, entry.ns) > 0;
}

std::string teamOf(const report::Entry& entry, const Settings& settings) {
  return entry.ns.empty() ? "" : groupOf(entry, "label:" + settings.ledgerLabels.front());
}

std::vector<metrics::Saving> spendIn(const report::Report& report, const Settings& settings) {
  std::map<Labels, Money> totals;
  for (const auto* entries : {&report.workloads, &report.nodes}) {
    for (const report::Entry& entry : *entries) {
      if (!isServed(entry, settings)) continue;
      totals[{{"namespace", entry.ns},
              {"team", teamOf(entry, settings)},
              {"use", entries == &report.nodes ? "idle" : "workloads"}}] +=
          entry.usage.cost.value_or(Money{});
    }
  }
  std::vector<metrics::Saving> spend;
  spend.reserve(totals.size());
  for (const auto& [labels, cost] : totals) spend.push_back({labels, cost.usd()});
  return spend;
}

std::vector<metrics::Saving> savingsIn(const report::Report& report, const Settings& settings) {
  std::vector<metrics::Saving> savings;
  for (const auto* entries : {&report.workloads, &report.nodes}) {
    const std::size_t maximum = savings.size() + kMaxOfEachKind;
    for (const report::Entry& entry : *entries) {
      if (entry.saving() == Money{} || !isServed(entry, settings) || savings.size() == maximum) continue;
      const planner::Finding& finding = entry.findings.front();
      savings.push_back({{{"namespace", entry.ns},
                          {"team", teamOf(entry, settings)},
                          {"workload", entry.owner.kind + "/" + entry.owner.name},
                          {"finding", api::nameOf(finding.waste)},
                          {"confidence", api::nameOf(finding.confidence)}},
                         entry.saving().usd()});
    }
  }
  return savings;
}

}  // namespace

void observe(kube::Client& client, const metrics::Prometheus& prometheus, metrics::Exporter& exporter,
             const Settings& settings, const std::stop_token& stop) {
  do {
    const Time now = currentTime();
    if (const auto unmanaged = report::countUnmanaged(client, settings.namespaces)) {
      exporter.show(*unmanaged);
    } else if (!stop.stop_requested()) {
      exporter.countError("kubernetes");
      log::warning("{}", unmanaged.error().message);
    }
    const auto report = report::gather(
        client, prometheus, {metrics::spanOf(now - settings.metricsDelay, settings.observeWindow)});
    if (report) {
      exporter.show(
          metrics::Observed{savingsIn(*report, settings), spendIn(*report, settings), report->prices});
      exporter.countProfile(now);
    } else if (!stop.stop_requested()) {
      exporter.countError(report.error().message.starts_with("cannot query") ? "prometheus" : "kubernetes");
      log::warning("{}", report.error().message);
    }
  } while (
      sleepFor(std::max(settings.tuning.profileInterval, settings.observeWindow / kReportsAWindow), stop));
}

}  // namespace trimtab
