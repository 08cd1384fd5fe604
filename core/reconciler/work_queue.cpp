#include "core/reconciler/work_queue.h"

#include <algorithm>
#include <utility>

namespace trimtab::core {

void WorkQueue::add(JobEntry& entry, Time at) {
  at = std::max(at, entry.cache.retryAt());
  if (entry.cache.busy()) entry.dueAfterBatch = std::min(entry.dueAfterBatch, at);
  if (entry.cache.busy() || at >= entry.dueAt) return;
  remove(entry);
  due_[{at, entry.precedence}] = &entry;
  entry.dueAt = at;
}

void WorkQueue::remove(JobEntry& entry) {
  due_.erase({std::exchange(entry.dueAt, kNever), entry.precedence});
}

WorkQueue::Due WorkQueue::takeDue(Time now, std::size_t maxJobs, std::size_t maxRoutine) {
  Due taken;
  while (taken.jobs.size() < maxJobs && nextDue() <= now &&
         (nextDue() == kAtOnce || taken.routine < maxRoutine)) {
    if (nextDue() != kAtOnce) ++taken.routine;
    taken.jobs.push_back(due_.begin()->second);
    remove(*taken.jobs.back());
  }
  std::ranges::sort(taken.jobs, {}, [](const JobEntry* each) {
    return std::tie(each->job().meta.created, each->job().meta.name, each->serial);
  });
  return taken;
}

}  // namespace trimtab::core
