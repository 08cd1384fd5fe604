// The most that a job should pay for its work, if it is to keep a given pace for the least money.
#pragma once

#include <vector>

namespace trimtab::planner {

struct Supply {
  int pool = 0;      // sizes of one pool come and go together
  double pace = 0;   // jobs a second
  double price = 0;  // dollars a second
  double availability = 1;
};

// In dollars a job. A job that always takes the supply with the most to gain at this price, and waits when
// none gains, is expected to average `pace`.
double priceOfWork(const std::vector<Supply>& supplies, double pace);

}  // namespace trimtab::planner
