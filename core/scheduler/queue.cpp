#include "core/scheduler/queue.h"

#include <algorithm>
#include <tuple>

namespace trimtab::core {

void Queue::add(const Allocation& allocation) {
  const auto age = [](const Allocation* each) { return std::tie(each->since, each->jobUid); };
  waiting_.insert(std::ranges::upper_bound(waiting_, age(&allocation), {}, age), &allocation);
}

// A job yields to any higher priority. Within its own, it yields only to an older, larger job that is
// overdue. Sizes are those of whole gangs, so that two multislice jobs in different queues never yield to
// each other.
bool Queue::mustYield(const Request& request) const {
  bool older = true;
  for (const Allocation* other : waiting_) {
    older = older && other->jobUid != request.jobUid;
    const bool starving = older && other->stage == Allocation::Stage::Overdue &&
                          other->placement.chips > request.placement.chips * request.slices;
    if (other->priority > request.priority || (other->priority == request.priority && starving)) return true;
  }
  return false;
}

}  // namespace trimtab::core
