#include "tests/reconciler/books_fixture.h"

#include <nlohmann/json.hpp>

#include "tests/support/resources.h"

namespace trimtab::core {

void BooksTest::pass(Duration length) {
  for (const Time end = now + length; now < end;) {
    run();
    Bookkeeper& books = reconciler.bookkeeper();
    auto due = books.takeWrite(now);
    if (!due.empty()) books.completeWrite(filesBeforeFailure < 0, now);
    if (filesBeforeFailure >= 0 && !due.empty())
      due.resize(std::min<std::size_t>(due.size() - 1, filesBeforeFailure));
    for (const api::LedgerFile& file : due) files[file.name] = file;
    for (const BudgetWrite& write : books.budgets().takeWrites(now)) {
      books.budgets().completeWrite(write.budget.meta.uid, true, now);
      reconciler.apply(Changed<api::TrainingBudget>{budgets[write.budget.meta.name] = write.budget});
    }
  }
}

void BooksTest::restart(Duration outage, const std::function<void()>& meanwhile) {
  std::vector<api::TrainingJob> jobs;
  std::vector<api::AcceleratorPool> pools;
  for (const auto& [uid, entry] : reconciler.cluster().jobs().all()) jobs.push_back(entry.job());
  for (const auto& [uid, entry] : reconciler.cluster().pools()) pools.push_back(entry.resource());
  const Time back = now + outage;
  meanwhile();
  now = back;
  std::destroy_at(&reconciler);
  std::construct_at(&reconciler, ReconcilerOptions{.ownNamespace = "own", .checksPools = true});
  for (const api::TrainingJob& job : jobs) {
    if (!deletedMeanwhile.contains(job.meta.uid))
      reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(job)});
  }
  for (const api::AcceleratorPool& pool : pools)
    reconciler.apply(Changed<PoolPointer>{std::make_shared<api::AcceleratorPool>(pool)});
  for (const auto& [name, node] : nodes) reconciler.apply(Changed<Node>{node});
  for (const auto& [name, pod] : pods) reconciler.apply(Changed<WatchedPod>{summarize(pod)});
  for (const auto& [name, budget] : budgets) reconciler.apply(Changed<api::TrainingBudget>{budget});
  reconciler.bookkeeper().open(api::parseLedgerHead(files.at("ledger").text).value(), now);
}

void BooksTest::label(const std::string& job, Labels labels) {
  api::TrainingJob edited = reconciler.cluster().jobs().find(job)->job();
  edited.meta.labels = std::move(labels);
  edited.meta.resourceVersion += "l";
  reconciler.apply(Changed<JobPointer>{std::make_shared<api::TrainingJob>(edited)});
}

void BooksTest::setBudget(const std::string& name, const std::string& spec, const std::string& ns) {
  api::TrainingBudget& budget = budgets[name];
  if (budget.meta.uid.empty()) budget.meta = {.name = name, .ns = ns, .uid = name, .created = now};
  budget.spec = api::parseTrainingBudget(test::yaml("{spec: {" + spec + "}}")).spec;
  reconciler.apply(Changed<api::TrainingBudget>{budget});
}

double BooksTest::entered(const std::function<bool(api::Day, const api::LedgerKey&)>& matches) const {
  auto days = api::parseLedgerHead(files.at("ledger").text).value().days;
  for (const auto& [name, file] : files) {
    if (name != "ledger") days.insert(api::parseLedgerDay(file.text).value());
  }
  Money sum;
  for (const auto& [day, page] : days) {
    for (const auto& [key, amounts] : page.rows()) sum += matches(day, key) ? amounts.cost : Money{};
  }
  return sum.usd();
}

double BooksTest::entered(api::Use use) const {
  return entered([&](api::Day /*day*/, const api::LedgerKey& key) { return key.use == use; });
}

double BooksTest::total() const {
  return entered([](api::Day /*day*/, const api::LedgerKey& /*key*/) { return true; });
}

}  // namespace trimtab::core
