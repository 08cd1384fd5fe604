#include "cli/report/pool_rows.h"

#include <algorithm>

#include "core/capacity/idle_spend.h"

namespace trimtab::report {
namespace {

Money amountFor(const std::map<std::string, Money>& amounts, const std::string& pool) {
  return amounts.contains(pool) ? amounts.at(pool) : Money{};
}

// A reservation's price is known even where there is no ledger. It is counted only for as long as the chips'
// metrics go back, since nothing says who used it before.
Money reservedBill(const planner::Pool& pool, Time created, const metrics::Span& span) {
  const api::CloudReservation& reservation = pool.spec.reservation;
  const Time start = std::max({span.start, created, reservation.startTime.value_or(Time{})});
  const Time end = std::min(span.end(), reservation.endTime.value_or(kNever));
  return end > start ? pool.rateFor(core::reservedNodes(pool) * pool.chipsPerNode) * (end - start) : Money{};
}

Entry entryFor(const char* kind, const std::string& name, const planner::Pool* pool, Money cost) {
  Entry entry{.owner = {kind, name}, .usage = {.cost = cost}};
  if (pool == nullptr || !pool->price || pool->rateFor(1) == HourlyRate{}) return entry;
  entry.usage.accelerator = pool->accelerator;
  entry.usage.capacity = pool->spec.capacity;
  entry.usage.chips = core::reservedNodes(*pool) * pool->chipsPerNode;
  entry.usage.chipHours = cost.usd() / pool->rateFor(1).usd();
  return entry;
}

}  // namespace

void addPools(Report& report, const Inventory& inventory, const std::map<std::string, Money>& spent,
              const std::map<std::string, Money>& reservedIdle) {
  std::map<std::string, Money> bills = inventory.poolBills;
  for (const planner::Pool& pool : inventory.pools) {
    if (pool.spec.capacity == api::Capacity::Reserved)
      bills[pool.name] =
          std::max(bills[pool.name], reservedBill(pool, inventory.poolsCreated.at(pool.name), report.span));
  }
  for (const auto& [name, idle] : reservedIdle)
    bills[name] = std::max(bills[name], amountFor(spent, name) + idle);

  for (const auto& [name, bill] : bills) {
    const auto found = std::ranges::find(inventory.pools, name, &planner::Pool::name);
    const planner::Pool* pool = found != inventory.pools.end() ? &*found : nullptr;
    const Money rest = bill - amountFor(spent, name);
    if (rest <= Money{} || (pool != nullptr && pool->isCpu())) continue;
    const bool reserved =
        reservedIdle.contains(name) || (pool != nullptr && pool->spec.capacity == api::Capacity::Reserved);
    // A Fixed pool boots no nodes, so the rest would only show that the ledger is written at intervals.
    if (!reserved && pool != nullptr && !pool->traits.elastic) continue;
    Entry& entry =
        report.nodes.emplace_back(entryFor(reserved ? "Reservation" : "Booting", name, pool, rest));
    if (reserved) entry.findings = {planner::findUnusedReservation(entry.usage, rest.usd() / bill.usd())};
  }
}

}  // namespace trimtab::report
