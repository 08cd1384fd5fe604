// Shares scarce pools among jobs that want them at the same time, for the least cost in all.
#pragma once

#include <vector>

namespace trimtab::planner {

struct Use {
  int pool = -1;  // -1 takes nothing: staying put, or waiting
  int chips = 0;
  double cost = 0;
};

// Each job must have a use that takes nothing. Returns the index of each job's use, and takes what they
// use out of `spare`, the chips in each pool.
std::vector<std::size_t> assign(const std::vector<std::vector<Use>>& jobs, std::vector<int>& spare);

}  // namespace trimtab::planner
