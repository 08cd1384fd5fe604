// Finds out whether the jobs on a node would all fit on fuller nodes, by trying their moves on the snapshot.
#pragma once

#include "core/scheduler/pool_snapshot.h"

namespace trimtab::core {

struct Vacancy {
  int chipsToMove = 0;
  Time lastFinish;  // When the node would empty by itself.
  Time hostsUntil;  // When the first of the fuller nodes would have emptied.
};

// Returns nothing unless the node is at most half full, and all its jobs can move. It leaves the pool as it
// was.
std::optional<Vacancy> vacancyOf(PoolSnapshot& pool, const std::string& node);

}  // namespace trimtab::core
