// Follows a trainer's step through successive tails of its log.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/progress/bar_follower.h"
#include "core/progress/frames.h"
#include "core/progress/speed_window.h"

namespace trimtab::progress {

struct Reading {
  std::optional<std::int64_t> step;      // It counts from the start of the run, across epochs and restarts.
  std::optional<std::int64_t> total;     // It is the whole run's, and never one epoch's.
  std::optional<double> stepsPerSecond;  // It is measured by the trainer's clock or the log's timestamps.
  // The longest recent gap between two new steps reaching the log. It needs two of them.
  std::optional<Duration> cadence;

  bool operator==(const Reading&) const = default;
};

struct Expectation {
  std::string pattern;                    // If spec.progress.logPattern is set, no other format is tried.
  std::optional<std::int64_t> total;      // This is work.steps.
  std::optional<std::int64_t> startStep;  // The run was last seen at this step.
  Duration window{};                      // The speed is averaged over about this long.
};

// One tracker serves one log of one attempt. It is a value that may be copied to another thread.
class StepTracker {
 public:
  explicit StepTracker(Expectation expected);

  // `tail` is the end of the log as the kubelet serves it with timestamps=true. It may overlap the last one,
  // or leave a gap after it. Returns the latest that is known, even if this tail adds nothing.
  Reading read(std::string_view tail);

 private:
  void matchPattern(const std::vector<Frame>& frames);
  void recognise(const Frame& frame);
  void advance(std::int64_t step, std::optional<double> seconds);
  void forget();

  std::string pattern_;
  FrameReader frames_;
  BarFollower bars_;
  SpeedWindow speed_;
  bool hasStepLines_ = false;  // A framework's own lines are surer than any bar.
  bool fromBar_ = false;       // The last step was timed by a bar.
  std::optional<std::int64_t> step_;
  std::optional<std::int64_t> total_;
};

}  // namespace trimtab::progress
