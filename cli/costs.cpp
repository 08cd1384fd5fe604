#include "cli/costs.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::cli {
namespace {

constexpr const char* kUsualNamespace = "trimtab-system";

Result<std::vector<api::LedgerFile>> filesIn(Session& session, const std::string& ns,
                                             const std::string& selector) {
  std::vector<api::LedgerFile> files;
  const auto listed = session.client().list(
      kube::withParameter(kube::pathOf("v1", "configmaps", ns), "labelSelector", selector),
      [&](const Json& each) { files.push_back(api::ledgerFileIn(each)); });
  if (listed.failedWith(403))
    return fail(
        fmt::format("the ledger is in ConfigMaps in namespace {}, and you need the right to list them", ns),
        listed.error());
  if (!listed) return fail("cannot read the ledger", listed.error());
  return files;
}

bool isHead(const api::LedgerFile& file) { return file.name == api::kLedgerHeadName; }

}  // namespace

Result<std::vector<api::LedgerFile>> readLedger(Session& session, const CostsOptions& options,
                                                TimeRange range, Time now) {
  std::set<std::string> months{"head", formatDate(now).substr(0, 7)};
  // An idle operator writes nothing, so a day can outlive its turn in the ring.
  const Time oldest = std::max<Time>(range.start, range.end - 10 * api::kLedgerDays * 24h);
  for (api::Day month = api::monthStart(api::dayOf(oldest)); month < range.end;
       month = api::monthStart(month, 1))
    months.insert(formatDate(month).substr(0, 7));
  const std::string selector =
      fmt::format("{} in ({})", api::kLedgerLabel, join({months.begin(), months.end()}, ","));

  std::string ns = options.operatorNamespace.empty() ? kUsualNamespace : options.operatorNamespace;
  auto files = filesIn(session, ns, selector);
  if (options.operatorNamespace.empty() && !(files && std::ranges::any_of(*files, isHead))) {
    const std::string installed = textAt(session.deployment().value_or(Json()), {"metadata", "namespace"});
    if (!installed.empty() && installed != ns) files = filesIn(session, ns = installed, selector);
  }
  if (files && std::ranges::none_of(*files, isHead))
    return fail(
        fmt::format("there is no ledger in namespace {}. An operator in Manage mode keeps one; if it runs "
                    "elsewhere, give --operator-namespace",
                    ns));
  return files;
}

Result<Statement> statementOf(const std::vector<api::LedgerFile>& files, TimeRange range,
                              const std::string& ns, bool shareIdle, Time now) {
  auto head = api::parseLedgerHead(std::ranges::find_if(files, isHead)->text);
  if (!head) return fail(fmt::format("ConfigMap {} cannot be read", api::kLedgerHeadName), head.error());
  Statement statement{api::dayOf(range.start), api::dayOf(range.end - 1ms), head->began, head->time,
                      head->labels};
  const api::Day thisMonth = api::monthStart(api::dayOf(now));
  std::vector<core::StatementRow> month;
  const auto take = [&](api::Day day, const api::LedgerPage& page) {
    for (const auto& [key, amounts] : page.rows()) {
      if (day >= statement.first && day <= statement.last) statement.rows.push_back({day, key, amounts});
      if (day >= thisMonth) month.push_back({day, key, amounts});
    }
  };
  for (const auto& [day, page] : head->days) take(day, page);
  for (const api::LedgerFile& file : files) {
    if (isHead(file)) continue;
    const auto day = api::parseLedgerDay(file.text);
    if (!day) return fail(fmt::format("ConfigMap {} cannot be read", file.name), day.error());
    // An operator that died between two writes has left a day in both places, and the head's is the one that
    // counts.
    if (day->first < api::dayOf(head->time) && !head->days.contains(day->first))
      take(day->first, day->second);
  }
  for (auto* rows : {&statement.rows, &month}) {
    if (shareIdle) core::shareIdleTime(*rows);
    if (!ns.empty()) std::erase_if(*rows, [&](const core::StatementRow& row) { return row.key.ns != ns; });
  }
  for (const core::StatementRow& row : month) statement.monthSoFar += row.amounts.cost;
  statement.monthProjected = core::projectMonth(statement.monthSoFar, head->began, now);
  return statement;
}

}  // namespace trimtab::cli
