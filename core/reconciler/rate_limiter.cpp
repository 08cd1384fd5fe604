#include "core/reconciler/rate_limiter.h"

#include <algorithm>

namespace trimtab::core {
namespace {

// Each pass buys a rest this many times as long, which holds passes to about a tenth of one thread.
constexpr int kRestFactor = 10;
// Nothing waits on figures, so they get about half a percent.
constexpr int kFiguresRestFactor = 200;
// Even the largest cluster reacts to a change within these times.
constexpr Duration kMaxRest = 1s;
constexpr Duration kMaxFiguresRest = 2s;
// Quiet time counts as rest up to this much, so the few passes of one recovery follow without a pause.
constexpr Duration kBurst = 3s;

}  // namespace

Time RateLimiter::nextPassAt(Staleness staleness) const {
  if (staleness == Staleness::Fresh) return kNever;
  return staleness == Staleness::Figures ? std::max(restUntil_, figuresAt_) : restUntil_;
}

void RateLimiter::charge(std::chrono::microseconds cost, Time now) {
  const auto times = [&](int factor) { return std::chrono::ceil<Duration>(cost * factor); };
  restUntil_ = std::min(std::max(restUntil_, now - kBurst) + times(kRestFactor), now + kMaxRest);
  figuresAt_ = now + std::min(times(kFiguresRestFactor), kMaxFiguresRest);
}

}  // namespace trimtab::core
