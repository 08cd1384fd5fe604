#include "core/planner/work_price.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace trimtab::planner {
namespace {

// These say how much futures differ. They are standard deviations of the logarithm: of the odds that a pool
// is in stock, and of the job's speed.
constexpr double kStockSpread = 1.5;
constexpr double kPaceSpread = 0.08;
// In a future that has no way to finish in time, work is worth this many times its dearest price.
constexpr double kMaxMarkup = 4;

// Prices are tried in steps of this ratio.
constexpr double kPriceStep = 1.07;
// These are the middles of nine equally likely bands of a normal distribution.
constexpr std::array kFutures{-1.7, -0.97, -0.59, -0.28, 0.0, 0.28, 0.59, 0.97, 1.7};

// Lists each pool's best supply that is worth its bill at this price, the worst first.
void listGaining(const std::vector<Supply>& supplies, double price, std::vector<const Supply*>& gaining) {
  const auto gain = [&](const Supply* supply) { return price * supply->pace - supply->bill; };
  gaining.clear();
  for (const Supply& supply : supplies) {
    if (gain(&supply) <= 0) continue;
    if (gaining.empty() || gaining.back()->pool != supply.pool) gaining.push_back(&supply);
    if (gain(&supply) > gain(gaining.back())) gaining.back() = &supply;
  }
  std::ranges::sort(gaining, {}, gain);
}

// `odds` multiplies the odds that each pool is in stock.
double expectedPace(const std::vector<const Supply*>& gaining, double odds) {
  double pace = 0;
  for (const Supply* supply : gaining) {
    const double inStock = supply->availability * odds;
    pace += (supply->pace - pace) * inStock / (inStock + 1 - supply->availability);
  }
  return pace;
}

}  // namespace

double chanceOfLessThan(double share, double availability) {
  if (share >= 1) return 1;
  const double logOdds = std::log(share * (1 - availability) / ((1 - share) * availability));
  return std::erfc(-logOdds / (kStockSpread * std::numbers::sqrt2)) / 2;
}

double priceOfWork(const std::vector<Supply>& supplies, double pace) {
  double lowest = 0;
  double highest = 0;
  for (const Supply& each : supplies) {
    const double price = each.bill / each.pace;
    if (price > 0 && (lowest == 0 || price < lowest)) lowest = price;
    highest = std::max(highest, price * kMaxMarkup);
  }
  // Free supply is taken at any price.
  if (lowest == 0) return 1;
  if (std::ranges::count(supplies, 0, &Supply::bill) > 0) lowest /= 2;

  // A worse future needs a higher price, so one pass through the prices serves them all, the best first.
  double sum = 0;
  double price = lowest;
  std::vector<const Supply*> gaining;
  listGaining(supplies, price * kPriceStep, gaining);
  for (const double badLuck : kFutures) {
    const double odds = std::exp(-kStockSpread * badLuck);
    const double needed = pace * std::exp(kPaceSpread * badLuck);
    while (price < highest && expectedPace(gaining, odds) < needed) {
      price *= kPriceStep;
      listGaining(supplies, price * kPriceStep, gaining);
    }
    sum += price;
  }
  return sum / kFutures.size();
}

}  // namespace trimtab::planner
