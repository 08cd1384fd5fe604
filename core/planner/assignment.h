// Shares scarce pools among jobs that want them at the same time, for the least total cost. This is a
// generalised assignment problem, and the method is Lagrangian relaxation. Each pool gets a rent per chip
// (its multiplier), which rises while too many jobs want the pool. At each set of rents the jobs choose in
// turn, and the cheapest outcome is kept.
#pragma once

#include <vector>

namespace trimtab::planner {

struct Use {
  int pool = -1;  // A use with pool -1 takes no chips: the job stays where it is, or waits.
  int chips = 0;
  double cost = 0;
};

// Each job must have a use that takes nothing. Returns the index of each job's use, and takes what they
// use out of `spare`, the chips in each pool.
std::vector<std::size_t> assign(const std::vector<std::vector<Use>>& jobs, std::vector<int>& spare);

}  // namespace trimtab::planner
