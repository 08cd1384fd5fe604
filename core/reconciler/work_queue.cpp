#include "core/reconciler/work_queue.h"

#include <algorithm>
#include <utility>

namespace trimtab::core {

void WorkQueue::add(JobEntry& entry, Time at) {
  at = std::max(at, entry.cache.retryAt());
  if (entry.cache.busy() || at >= entry.dueAt) return;
  remove(entry);
  due_[{at, entry.precedence}] = &entry;
  entry.dueAt = at;
}

void WorkQueue::remove(JobEntry& entry) { due_.erase({std::exchange(entry.dueAt, kNever), entry.precedence}); }

std::vector<JobEntry*> WorkQueue::takeDue(Time now, std::size_t maxJobs, std::size_t maxRoutine) {
  std::vector<JobEntry*> taken;
  while (taken.size() < maxJobs && nextDue() <= now && (nextDue() == kAtOnce || maxRoutine-- > 0)) {
    taken.push_back(due_.begin()->second);
    remove(*taken.back());
  }
  std::ranges::sort(taken, {}, [](const JobEntry* each) {
    return std::tie(each->job().meta.created, each->job().meta.name, each->precedence.serial);
  });
  return taken;
}

}  // namespace trimtab::core
