// Taking stock of the whole cluster costs time in step with its size. This keeps that to a share of the
// deciding thread's time, however fast changes come.
#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.h"

namespace trimtab::controllers {

// How far the pools' books are behind.
enum class Lag {
  None,
  Slight,      // in their figures; jobs may go on deciding by them
  Misleading,  // no job decides until they are written anew
};

class Pacer {
 public:
  void note(Lag lag) { lag_ = std::max(lag_, lag); }
  Lag lag() const { return lag_; }

  Time dueAt() const {
    if (lag_ == Lag::None) return kNever;
    return lag_ == Lag::Slight ? std::max(restUntil_, figuresAt_) : restUntil_;
  }

  void begin() { lag_ = Lag::None; }
  void spent(std::chrono::microseconds cost, Time now) {
    const auto times = [&](int factor) { return std::chrono::ceil<Duration>(cost * factor); };
    restUntil_ = std::min(std::max(restUntil_, now - kSavedUp) + times(kRest), now + kLongestRest);
    figuresAt_ = now + std::min(times(kRestForFigures), 2 * kLongestRest);
  }

 private:
  static constexpr int kRest = 10;
  static constexpr int kRestForFigures = 200;
  static constexpr Duration kLongestRest = 1s;
  static constexpr Duration kSavedUp = 3s;  // so that the few steps of one recovery follow without a pause

  Lag lag_ = Lag::Misleading;
  Time restUntil_;
  Time figuresAt_;
};

}  // namespace trimtab::controllers
