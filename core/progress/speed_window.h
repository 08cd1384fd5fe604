// The speed of a run over its last few minutes.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "base/time.h"

namespace trimtab::progress {

class SpeedWindow {
 public:
  explicit SpeedWindow(Duration window) : window_(inSeconds(window)) {}

  // Records when a new step was reached. `seconds` may count from any start.
  void add(std::int64_t step, double seconds);
  // Marks the end of one read of the log. `timedByArrival` says that the times are those at which the steps
  // reached the log. A bar's own clock says nothing of how long a runtime holds it back.
  void endRead(bool timedByArrival);
  void clear() { *this = SpeedWindow(fromSeconds(window_)); }

  std::optional<double> stepsPerSecond() const;
  std::optional<Duration> cadence() const;

 private:
  struct Point {
    std::int64_t step = 0;
    double seconds = 0;
  };

  double window_;
  std::deque<Point> points_;
  std::optional<double> lastRead_;  // The last read ended with a step that was reached at this time.
  std::deque<double> gaps_;
};

}  // namespace trimtab::progress
