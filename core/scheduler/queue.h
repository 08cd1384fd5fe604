// The jobs that wait for one full pool. Without it, small jobs would take each node as it came free, and a
// large gang or an urgent job would never start.
#pragma once

#include <vector>

#include "core/scheduler/allocation.h"

namespace trimtab::core {

class Queue {
 public:
  // The allocation must stay where it is until it is removed.
  void add(const Allocation& allocation);
  void remove(const Allocation& allocation) { std::erase(waiting_, &allocation); }

  // Whether what comes free is kept for another job.
  bool mustYield(const Request& request) const;

 private:
  std::vector<const Allocation*> waiting_;  // The oldest comes first.
};

}  // namespace trimtab::core
