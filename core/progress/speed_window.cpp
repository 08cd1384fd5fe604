#include "core/progress/speed_window.h"

#include <algorithm>
#include <cmath>

namespace trimtab::progress {
namespace {

// tqdm gives whole seconds, so a speed over less time than this is too rough.
constexpr double kMinSpan = 10;
constexpr std::size_t kGapsKept = 8;

}  // namespace

void SpeedWindow::add(std::int64_t step, double seconds) {
  if (!points_.empty() && (step < points_.back().step || seconds < points_.back().seconds)) clear();
  // Python buffers what it prints to a pipe, so many lines may arrive at once. Only the last was just
  // reached.
  if (!points_.empty() && std::floor(seconds) == std::floor(points_.back().seconds)) points_.pop_back();
  points_.push_back({step, seconds});
  while (points_.size() > 2 && seconds - points_[1].seconds >= window_) points_.pop_front();
}

void SpeedWindow::endRead(bool timedByArrival) {
  if (points_.empty()) return;
  if (timedByArrival && !lastRead_ && points_.size() > 1) lastRead_ = points_[points_.size() - 2].seconds;
  if (lastRead_ && points_.back().seconds > *lastRead_) gaps_.push_back(points_.back().seconds - *lastRead_);
  if (gaps_.size() > kGapsKept) gaps_.pop_front();
  lastRead_ = points_.back().seconds;
}

std::optional<double> SpeedWindow::stepsPerSecond() const {
  if (points_.size() < 2) return std::nullopt;
  // The newest second may have been read before it was over, which would understate the speed.
  const Point& last = points_[points_.size() - (points_.size() > 2 ? 2 : 1)];
  const Point& first = points_.front();
  if (points_.back().seconds - first.seconds < std::min(kMinSpan, window_)) return std::nullopt;
  return static_cast<double>(last.step - first.step) / (last.seconds - first.seconds);
}

std::optional<Duration> SpeedWindow::cadence() const {
  return gaps_.empty() ? std::nullopt : std::optional(fromSeconds(std::ranges::max(gaps_)));
}

}  // namespace trimtab::progress
