#include "core/planner/work_price.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace trimtab::planner {
namespace {

// Prices are tried in steps of this ratio, up to about fifty times the cheapest.
constexpr double kRatio = 1.1;
constexpr int kSteps = 42;

// The pace is averaged over neighbouring prices, so that the answer moves smoothly.
constexpr int kReachDown = 2;
constexpr int kReachUp = 1;
// If the supply that is always there is also the fastest, falling behind cannot raise the price later. The
// average then reaches further up, which puts off paying, because the cheaper supply may yet do better than
// expected.
constexpr int kReachAtTheTop = 20;

// The price is at least this much above the cheapest supply's, so that one nearly as cheap is never refused.
constexpr double kMinMarkup = 1.15;

// Estimates of speed are not finer than this share.
constexpr double kAboutAsFast = 0.9;

// Whether the cheapest supply that is always there is about as fast as any.
bool fallbackIsFastest(const std::vector<Supply>& supplies) {
  const Supply& fallback = *std::ranges::min_element(supplies, {}, [](const Supply& each) {
    return std::pair(each.availability < 1, each.price / each.pace);
  });
  return fallback.availability == 1 &&
         fallback.pace >= kAboutAsFast * std::ranges::max(supplies, {}, &Supply::pace).pace;
}

double expectedPace(const std::vector<Supply>& supplies, double price, std::vector<const Supply*>& gaining) {
  const auto gain = [&](const Supply* supply) { return price * supply->pace - supply->price; };
  gaining.clear();
  for (const Supply& supply : supplies) {
    if (gain(&supply) <= 0) continue;
    if (gaining.empty() || gaining.back()->pool != supply.pool) gaining.push_back(&supply);
    if (gain(&supply) > gain(gaining.back())) gaining.back() = &supply;
  }
  std::ranges::sort(gaining, std::greater(), gain);
  double pace = 0;
  double noneBetter = 1;
  for (const Supply* supply : gaining) {
    pace += noneBetter * supply->availability * supply->pace;
    noneBetter *= 1 - supply->availability;
  }
  return pace;
}

}  // namespace

double priceOfWork(const std::vector<Supply>& supplies, double pace) {
  // Free supply has no price to start from, and is taken at any.
  double cheapest = 0;
  for (const Supply& supply : supplies) {
    if (supply.price > 0 && (cheapest == 0 || supply.price / supply.pace < cheapest))
      cheapest = supply.price / supply.pace;
  }
  if (cheapest == 0) return 1;
  const bool anyFree = std::ranges::any_of(supplies, [](const Supply& supply) { return supply.price == 0; });
  const double minimum = anyFree ? cheapest / 2 : cheapest * kMinMarkup;

  std::vector<const Supply*> scratch;
  std::vector<double> paces;
  const int reachUp = fallbackIsFastest(supplies) ? kReachAtTheTop : kReachUp;
  double before = 0;
  for (int step = 0; step < kSteps; ++step) {
    while (std::ssize(paces) <= step + kReachDown + reachUp) {
      paces.push_back(
          expectedPace(supplies, minimum * std::pow(kRatio, std::ssize(paces) - kReachDown), scratch));
    }
    const double smoothed = std::reduce(paces.begin() + step, paces.end()) / (kReachDown + 1 + reachUp);
    if (smoothed >= pace)
      return step == 0 ? minimum : minimum * std::pow(kRatio, step - (smoothed - pace) / (smoothed - before));
    before = smoothed;
  }
  return minimum * std::pow(kRatio, kSteps);
}

}  // namespace trimtab::planner
