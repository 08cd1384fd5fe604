#include "core/accounting/journal.h"

#include <algorithm>

namespace trimtab::core {

using api::Day;

// Returns each day's share of the time.
std::vector<std::pair<Day, double>> Journal::daysOf(Time from, Time to) const {
  from = std::max<Time>(from, firstOpenDay_);
  if (to <= from) return {{api::dayOf(from), 1}};
  std::vector<std::pair<Day, double>> days;
  for (Day day = api::dayOf(from); day < to; day += std::chrono::days(1)) {
    const Duration within = std::min<Time>(to, day + 24h) - std::max<Time>(from, day);
    days.emplace_back(day, inSeconds(within) / inSeconds(to - from));
  }
  return days;
}

void Journal::enter(Day day, const api::LedgerKey& key, const api::Amounts& amounts) {
  api::LedgerKey total{.use = key.use, .ns = key.ns, .pool = key.pool};
  if (!head_.labels.empty() && key.labels.contains(head_.labels.front()))
    total.labels.insert(*key.labels.find(head_.labels.front()));
  // A total is exported before it has grown, so that a dashboard sees all of its growth.
  head_.totals.add(std::move(total), amounts);
  if (amounts != api::Amounts{}) head_.days[day].add(key, amounts);
}

void Journal::charge(const api::LedgerKey& key, const api::Amounts& amounts, Time from, Time to) {
  for (const auto& [day, share] : daysOf(from, to)) {
    const api::Amounts part = amounts * share;
    enter(day, key, part);
    unassigned_[key.pool][day] += Money{} - part.cost;
  }
}

void Journal::bill(const std::string& pool, Money amount, Time from, Time to) {
  for (const auto& [day, share] : daysOf(from, to)) unassigned_[pool][day] += amount * share;
}

void Journal::enterIdleTime(api::PoolCursor& pool) {
  for (const auto& [day, amount] : unassigned_[pool.key.pool]) {
    Money entered;
    if (const auto page = head_.days.find(day);
        page != head_.days.end() && page->second.rows().contains(pool.key))
      entered = page->second.rows().at(pool.key).cost;
    // A day's idle time may be taken back, but is never less than none.
    const Money idle = std::max(amount - pool.excess, Money{} - entered);
    pool.excess = idle - (amount - pool.excess);
    const double chipHours =
        pool.nodeRate > HourlyRate{} ? idle.usd() / pool.nodeRate.usd() * pool.chipsPerNode : 0;
    enter(day, pool.key, {.cost = idle, .chipHours = chipHours});
  }
  unassigned_.erase(pool.key.pool);
}

void Journal::closeUpTo(Time now) {
  unassigned_.clear();
  firstOpenDay_ = std::max(firstOpenDay_, api::dayOf(now));
}

}  // namespace trimtab::core
