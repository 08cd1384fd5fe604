// The shadow price of progress: what one more unit of work is expected to add to a job's bill, if it is left
// for later.
#pragma once

#include <vector>

namespace trimtab::planner {

// A placement as a source of progress. Rates are per second.
struct Supply {
  int pool = 0;  // The supplies of one pool must be adjacent. They come and go together.
  double pace = 0;
  double bill = 0;
  double availability = 1;
};

// Returns the probability that a pool with this usual availability is in stock for less than `share` of the
// time to come.
double chanceOfLessThan(double share, double availability);

// Returns the price of a whole job's work, for a job that must keep this pace. In each of several equally
// likely futures, it finds the lowest price at which the job would keep it, if it always took the best supply
// in stock that was worth its bill. The result is their mean.
double priceOfWork(const std::vector<Supply>& supplies, double pace);

}  // namespace trimtab::planner
