#include "core/reconciler/status_writer.h"

#include <algorithm>
#include <utility>

namespace trimtab::core {
namespace {

// Ten such writes per second leave most of a small API server's capacity, about 170, to everyone else.
constexpr Duration kSlotLength = 100ms;

}  // namespace

template <class Cache, class Decision>
bool StatusWriter::mustStore(Cache& cache, Decision& decision, bool rateLimited, Time now) {
  if (!cache.hasUnstoredChanges() || decision.tentative) return false;
  if (decision.urgent) return true;
  if (!decision.reached(cache.storedAt() + statusInterval_, now)) return false;
  if (!rateLimited) return true;
  // A job keeps its slot through an urgent write, so the line is never longer than the number of jobs.
  if (cache.writeSlot <= cache.storedAt())
    cache.writeSlot = lastSlot_ = std::max(lastSlot_ + kSlotLength, now);
  return decision.reached(cache.writeSlot, now);
}

template <class Cache, class Decision, class Batch>
bool StatusWriter::commit(Cache& cache, Decision& decision, Batch& batch, bool rateLimited, Time now) {
  cache.forgetOldActions(now);
  auto replaced = cache.assume(std::move(decision.record));
  batch.store = mustStore(cache, decision, rateLimited, now);
  if (decision.tentative) cache.heldNotices = std::exchange(decision.events, {});
  if (batch.store) batch.notices = cache.heldNotices;
  if (decision.urgent || decision.reached(cache.mayActAt(decision.actions), now)) {
    batch.actions = decision.actions;
    std::ranges::move(decision.events, std::back_inserter(batch.notices));
  }
  if (!batch.store && batch.actions.empty() && batch.notices.empty()) return false;

  batch.object = cache.resource();
  cache.beginBatch(batch.actions, batch.store ? std::optional(std::move(replaced)) : std::nullopt);
  return true;
}

bool StatusWriter::commit(JobEntry& entry, JobDecision& decision, JobBatch& batch, Time now) {
  const api::JobStatus& before = entry.job().status;
  batch.firstOpenAttempt = before.live() != nullptr ? before.live()->number : before.nextAttempt();
  // Every step works these out afresh and no decision reads them, so they are written but not kept.
  auto alternatives = std::exchange(decision.record.alternatives, {});
  if (!commit(entry.cache, decision, batch, true, now)) return false;
  batch.object.status.alternatives = std::move(alternatives);
  return true;
}

bool StatusWriter::commit(PoolEntry& entry, PoolDecision& decision, PoolBatch& batch, Time now) {
  return commit(entry.cache, decision, batch, false, now);
}

}  // namespace trimtab::core
