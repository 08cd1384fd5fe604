#include "controllers/ledger_calls.h"

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "controllers/status_calls.h"
#include "core/planner/stock.h"

namespace trimtab::controllers {
namespace {

// A budget belongs to the team that it selects, or else to that of its own labels or namespace.
std::string teamOf(const api::TrainingBudget& budget, const Labels& own, const std::string& label) {
  for (const auto& selector : {budget.spec.namespaceSelector, std::optional(budget.spec.jobSelector)}) {
    if (selector && selector->matchLabels.contains(label)) return selector->matchLabels.at(label);
  }
  return valueOf(own, label);
}

}  // namespace

void LedgerCalls::load(const std::stop_token& stop) {
  const std::string path = kube::withParameter(kube::pathOf("v1", "configmaps", ns_), "fieldSelector",
                                               std::string("metadata.name=") + api::kLedgerHeadName);
  std::optional<api::LedgerFile> file;
  while (true) {
    const auto listed = to_.client.list(path, [&](const Json& each) { file = api::ledgerFileIn(each); });
    if (listed) break;
    log::warning("cannot read the ledger: {}", listed.error().message);
    if (!sleepFor(1s, stop)) return;
  }
  std::optional<api::LedgerHead> head;
  if (file) {
    if (auto parsed = api::parseLedgerHead(file->text)) {
      head = std::move(*parsed);
    } else {
      log::error(
          "ConfigMap {}/{} cannot be read, so it is kept as ledger-unreadable and the day begins again: {}",
          ns_, file->name, parsed.error().message);
      if (const auto kept = store(api::LedgerFile{"ledger-unreadable", "unreadable", file->text}); !kept)
        log::warning("{}", kept.error().message);
    }
  }
  reconciler_.bookkeeper().open(std::move(head), currentTime());
}

// Each head is complete in itself, so it may replace any other.
Result<> LedgerCalls::store(const api::LedgerFile& file) const {
  const Json configMap = api::toConfigMap(file);
  const auto replaced = to_.client.store(kube::pathOf("v1", "configmaps", ns_, file.name), configMap);
  return replaced.failedWith(404) ? to_.client.add(kube::pathOf("v1", "configmaps", ns_), configMap)
                                  : outcomeOf(replaced);
}

bool LedgerCalls::store(const core::BudgetWrite& write) const {
  const StatusCalls writer(to_, api::TrainingBudget::kKind, "trainingbudgets", write.budget.meta);
  const bool stored = writer.store(api::toJson(write.budget.status)).has_value();
  if (stored && write.notice) writer.record(*write.notice);
  return stored;
}

void LedgerCalls::exportFigures(Time now) {
  core::Bookkeeper& books = reconciler_.bookkeeper();
  metrics::LedgerView figures{
      .totals = &books.totals(), .began = books.began(), .failedWrites = books.failedWrites()};
  for (api::TrainingBudget& budget : books.budgets().all(now)) {
    std::string team = teamOf(budget, books.labelsOf(budget.meta), teamLabel_);
    figures.budgets.emplace_back(std::move(budget), std::move(team));
  }
  for (const auto& [name, snapshot] : reconciler_.snapshot().pools()) {
    const planner::Pool& pool = snapshot.pool();
    // A report takes these for nodes of the local cluster.
    if (pool.spec.inMember()) continue;
    for (const core::NodeView& view : snapshot.nodes()) {
      const core::Node* node = reconciler_.cluster().in(api::kLocalCluster).node(view.name);
      if (node == nullptr || !pool.price || pool.isCpu()) continue;
      figures.nodes.push_back({view.name, node->instanceId, name, pool.accelerator, pool.spec.capacity,
                               planner::regionOf(pool), std::max(node->chips, pool.chipsPerNode),
                               pool.chipsPerNode, pool.price->node});
    }
  }
  to_.exporter.show(figures);
}

Time LedgerCalls::startDue(Time now) {
  core::Bookkeeper& books = reconciler_.bookkeeper();
  auto files = books.takeWrite(now);
  auto writes = books.budgets().takeWrites(now);
  if (!files.empty() || !writes.empty()) exportFigures(now);
  for (core::BudgetWrite& each : writes) {
    worker_.submit([this, write = std::move(each)] {
      mailbox_.post([this, uid = write.budget.meta.uid, stored = store(write)] {
        reconciler_.bookkeeper().budgets().completeWrite(uid, stored, currentTime());
      });
    });
  }
  if (!files.empty()) {
    worker_.submit([this, all = std::move(files)] {
      Result<> done;
      for (auto file = all.begin(); done && file != all.end(); ++file) done = store(*file);
      mailbox_.post([this, done] {
        const bool wasFailing = reconciler_.bookkeeper().failedWrites() > 0;
        if (!done && !wasFailing)
          log::warning("cannot write the ledger, and will try again: {}", done.error().message);
        if (!done) to_.exporter.countError("kubernetes");
        reconciler_.bookkeeper().completeWrite(done.has_value(), currentTime());
        if (!done || wasFailing) exportFigures(currentTime());
      });
    });
  }
  return std::min(books.nextWrite(), books.budgets().nextWrite());
}

}  // namespace trimtab::controllers
