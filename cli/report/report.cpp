#include "cli/report/report.h"

#include <algorithm>

namespace trimtab::report {
std::string groupOf(const Entry& entry, const std::string& key) {
  if (key == "accelerator") return entry.usage.accelerator;
  if (key == "finding") return entry.findings.empty() ? "" : api::nameOf(entry.findings.front().waste);
  if (entry.ns.empty() && entry.owner.kind != "Unattributed") return "(no pod)";
  if (key == "namespace") return entry.ns;
  if (key == "model") return entry.model;
  if (key == "kind") return entry.owner.kind;
  const std::string label = key.starts_with("label:") ? key.substr(key.find(':') + 1) : key;
  const std::string own = entry.owner.label(label);
  return own.empty() ? valueOf(entry.namespaceLabels, label) : own;
}

Result<Report> gather(kube::Client& client, const metrics::Prometheus& prometheus, const Request& request) {
  auto inventory = takeInventory(client, request.ns, request.pools);
  if (!inventory) return fail(inventory.error());
  const auto span = metrics::narrowToData(prometheus, request.span);
  if (!span) return fail(span.error());
  const auto history = metrics::readHistory(prometheus, *span, request.onProgress);
  if (!history) return fail(history.error());
  auto past = metrics::readPastObjects(prometheus, request.span.start, span->start, request.span.end());
  if (past) {
    inventory->remember(std::move(*past));
  } else {
    inventory->notes.push_back("Nodes and pods that have gone are unknown: " + past.error().message);
  }
  return compile(*inventory, *history, *span, request.ns, request.span);
}

std::vector<Subtotal> totalsBy(const Report& report, const std::string& key) {
  std::map<std::string, Subtotal> groups;
  for (const auto* entries : {&report.workloads, &report.nodes}) {
    for (const Entry& entry : *entries) {
      Subtotal& total = groups[groupOf(entry, key)];
      ++total.entries;
      total.cost += entry.usage.cost.value_or(Money{});
      total.saving += entry.saving();
    }
  }
  std::vector<Subtotal> totals;
  for (auto& [group, total] : groups) {
    total.group = group.empty() ? "(none)" : group;
    totals.push_back(std::move(total));
  }
  std::ranges::stable_sort(totals, std::greater<>(), &Subtotal::cost);
  return totals;
}

}  // namespace trimtab::report
