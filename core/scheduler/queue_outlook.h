// When each job in a pool's queue should get its chips. The method serves the queue in order from chips as
// they come free, whichever nodes they are on. A time that is not known is kNever.
//
// Serving the queue takes time in proportion to its length, so a result is reused. At the front it is used
// until anything changes. Further back, a change moves the times by only a small share, so it outlasts
// several.
#pragma once

#include "core/scheduler/allocation.h"

namespace trimtab::core {

class PoolSnapshot;

class QueueOutlook {
 public:
  void noteChange() { ++changes_; }

  // See the PoolSnapshot's functions of the same names. It must be the same pool each time.
  Time firstFreeChip(const PoolSnapshot& pool, std::size_t ahead, Time now);
  Time earliestStart(const PoolSnapshot& pool, const Request& request, Time now);

 private:
  struct Served {
    Time asOf;
    std::size_t changes = 0;
    int nodes = 0;                     // The pool had, or could have had, this many.
    std::size_t depth = 0;             // It stopped after this many jobs, if the queue had more.
    std::vector<Time> starts;          // There is one for each job, in order.
    std::vector<Time> firstFreeChips;  // Element N is for the moment when N jobs have been served.
  };

  const Served& reaching(const PoolSnapshot& pool, std::size_t ahead, Time now);
  Served serve(const PoolSnapshot& pool, std::size_t depth, Time now) const;

  std::size_t changes_ = 0;
  Served front_;
  Served back_;
};

}  // namespace trimtab::core
