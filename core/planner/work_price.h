// Finds the shadow price of a job's deadline. That is the most that the job should pay for its work, if it is
// to keep a given pace for the least money. A tight deadline raises the price, until dear and dependable
// nodes are worth taking. A loose one lowers it, until the job waits for spot.
#pragma once

#include <vector>

namespace trimtab::planner {

struct Supply {
  int pool = 0;      // Supplies from one pool come and go together.
  double pace = 0;   // The share of the job that it does per second.
  double price = 0;  // Its price in dollars per second.
  double availability = 1;
};

// Returns the price in dollars per whole job. A job that always takes the supply with the most to gain at
// this price, and waits when none gains, is expected to average `pace`.
double priceOfWork(const std::vector<Supply>& supplies, double pace);

}  // namespace trimtab::planner
