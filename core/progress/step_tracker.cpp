#include "core/progress/step_tracker.h"

#include <utility>

#include <re2/re2.h>

namespace trimtab::progress {
namespace {

std::optional<double> secondsOf(const Frame& frame) {
  return frame.at ? std::optional(inSeconds(frame.at->time_since_epoch())) : std::nullopt;
}

std::optional<std::int64_t> numberIn(std::string digits) {
  static const RE2 kCount(R"(\d{1,15})");
  std::erase_if(digits, [](char each) { return each == ',' || each == '_' || each == ' '; });
  return RE2::FullMatch(digits, kCount) ? std::optional(std::stoll(digits)) : std::nullopt;
}

StepLine match(const std::string& text, const RE2& pattern) {
  std::string step;
  std::string total;
  const bool found = pattern.NumberOfCapturingGroups() > 1 ? RE2::PartialMatch(text, pattern, &step, &total)
                                                           : RE2::PartialMatch(text, pattern, &step);
  return found ? StepLine{numberIn(step), numberIn(total)} : StepLine{};
}

}  // namespace

StepTracker::StepTracker(Expectation expected)
    : pattern_(std::move(expected.pattern)),
      bars_(expected.total, expected.startStep.value_or(0)),
      speed_(expected.window) {}

Reading StepTracker::read(std::string_view tail) {
  const std::vector<Frame> frames = frames_.read(tail);
  if (pattern_.empty()) {
    for (const Frame& frame : frames) recognise(frame);
  } else {
    matchPattern(frames);
  }
  speed_.endRead(!fromBar_);
  return {step_, total_ >= step_ ? total_ : std::nullopt, speed_.stepsPerSecond(), speed_.cadence()};
}

void StepTracker::matchPattern(const std::vector<Frame>& frames) {
  const RE2 pattern(pattern_, RE2::Quiet);
  for (const Frame& frame : frames) {
    const auto [step, total] = match(frame.text, pattern);
    if (!step) continue;
    if (total > 0) total_ = total;
    const auto bar = parseBar(frame.text);
    fromBar_ = bar && bar->elapsed;
    advance(*step, fromBar_ ? bar->elapsed : secondsOf(frame));
  }
}

void StepTracker::recognise(const Frame& frame) {
  if (const auto line = parseStepLine(frame.text)) {
    if (!std::exchange(hasStepLines_, true)) forget();
    fromBar_ = false;
    if (line->total > 0) total_ = line->total;
    if (line->step) advance(*line->step, secondsOf(frame));
    return;
  }
  if (hasStepLines_) return;
  if (const auto epoch = parseEpochLine(frame.text)) return bars_.announce(*epoch);
  const auto bar = parseBar(frame.text);
  // A bar that was cut may have lost the title that shows it to be other work.
  if (!bar || (frame.mayLackStart && !bar->perEpoch)) return;
  const auto position = bars_.follow(*bar, frame.nested);
  if (!position) return;
  if (position->newBar) forget();
  fromBar_ = true;
  total_ = position->total;
  advance(position->step, position->seconds);
}

void StepTracker::advance(std::int64_t step, std::optional<double> seconds) {
  // Step 0 comes before loading and compiling, and a bar is often drawn again at the same step.
  if (std::exchange(step_, step) != step && step > 0 && seconds) speed_.add(step, *seconds);
}

void StepTracker::forget() {
  step_ = total_ = std::nullopt;
  speed_.clear();
}

}  // namespace trimtab::progress
