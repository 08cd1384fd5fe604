#include "core/progress/bar_follower.h"

#include <algorithm>
#include <utility>

namespace trimtab::progress {
namespace {

// The first steps of any loop are slow, so they say little of how long it will take.
constexpr std::int64_t kStepsToJudge = 3;
// A count that falls by no more than one part in this many has not begun a new epoch.
constexpr std::int64_t kOutOfStep = 20;

double expectedSeconds(const Bar& bar) {
  const double perStep = bar.secondsPerStep.value_or(
      bar.elapsed.value_or(0) / static_cast<double>(std::max<std::int64_t>(1, bar.count)));
  return perStep * static_cast<double>(bar.size);
}

}  // namespace

// An evaluation's bar often has no title, and neither has the run's. The run is the one that is not nested in
// another, and that takes the longest.
bool BarFollower::takesOver(const Bar& bar, bool nested) const {
  if (bar.epoch || (announced_ && !run_)) return true;
  if (nested) return false;
  if (!run_) return true;
  if (bar.size == expectedTotal_ || run_->last.size == expectedTotal_) return bar.size == expectedTotal_;
  if (run_->perEpoch) return announced_ && !run_->epochs;
  return announced_ || (bar.count >= kStepsToJudge && expectedSeconds(bar) > expectedSeconds(run_->last));
}

void BarFollower::countEpochs(const Bar& bar, bool restarted) {
  Followed& run = *run_;
  const auto announced = std::exchange(announced_, std::nullopt);
  const auto named = bar.epoch ? bar.epoch : announced;
  run.perEpoch = run.perEpoch || restarted || named;
  if (named) {
    // Most loops count from 1. A run that resumes shows by its first epoch if it does not.
    const bool resumesAhead = !named->of && !run.seconds && named->number * bar.size < startStep_;
    countsFromZero_ = countsFromZero_ || named->number == 0 || named->fromZero || resumesAhead;
    run.epochsDone = named->number - (countsFromZero_ ? 0 : 1);
    run.epochs = named->of;
  } else if (restarted) {
    ++run.epochsDone;
  }
}

// Some loops draw one bar for the whole run, and only give it each epoch's title.
bool BarFollower::spansEpochs(const Bar& bar) const {
  if (!bar.epoch) return false;
  if (bar.size == expectedTotal_ || bar.size == wholeRunSize_) return true;
  if (!run_ || !run_->last.epoch || bar.size != run_->last.size) return false;
  const std::int64_t ahead = bar.count - run_->last.count;
  return bar.epoch->number == run_->last.epoch->number + 1 && run_->last.count > 1 && bar.count < bar.size &&
         (ahead == 0 || ahead == 1) && bar.elapsed >= run_->last.elapsed;
}

// Requires that the count of the run's bar has fallen.
bool BarFollower::beginsEpoch(const Bar& bar) const {
  const Followed& run = *run_;
  // Lightning empties its bar before it gives it the next epoch's title.
  if (bar.epoch) return bar.count > 0 || !run.last.epoch || bar.epoch->number != run.last.epoch->number;
  if (announced_) return true;
  // Several processes may each draw the bar, a little out of step.
  if (bar.count > 0 && run.last.count - bar.count <= std::max<std::int64_t>(1, run.last.count / kOutOfStep))
    return false;
  // What follows the last epoch is an evaluation, even if it has as many batches.
  return run.epochsDone + 1 != run.epochs && (run.perEpoch || bar.size != expectedTotal_);
}

std::optional<BarPosition> BarFollower::follow(Bar bar, bool nested) {
  if (!bar.mayBeTraining) return std::nullopt;
  if (spansEpochs(bar)) {
    if (std::exchange(wholeRunSize_, bar.size) != bar.size) run_.reset();
    bar.epoch.reset();
    bar.perEpoch = false;
  }
  // Such a bar counts other things, such as the examples of a dataset.
  if (!bar.perEpoch && expectedTotal_ && bar.size > 2 * *expectedTotal_) return std::nullopt;
  const bool newBar = !run_ || bar.size != run_->last.size;
  if (newBar) {
    if (!takesOver(bar, nested)) return std::nullopt;
    // A bar that is too short to hold the steps already done covers one epoch.
    const bool perEpoch = bar.perEpoch || bar.size < startStep_;
    run_ = Followed{.last = bar, .perEpoch = perEpoch, .epochsDone = perEpoch ? startStep_ / bar.size : 0};
  }
  Followed& run = *run_;
  if (nested && !run.perEpoch && !announced_) return std::nullopt;
  const bool restarted = bar.count < run.last.count;
  if (restarted && !beginsEpoch(bar)) return std::nullopt;

  const std::int64_t before = run.step();
  const std::int64_t epochsBefore = run.epochsDone;
  countEpochs(bar, restarted);
  const Bar last = std::exchange(run.last, bar);
  const auto steps = static_cast<double>(run.step() - before);
  if (bar.elapsed) {
    // A new epoch's bar has a new clock. Steps that were never seen are taken to have been as fast as the
    // last.
    const bool newClock = !newBar && (restarted || run.epochsDone != epochsBefore);
    const double unseen = std::max(0.0, steps - static_cast<double>(bar.count)) * expectedSeconds(last) /
                          static_cast<double>(last.size);
    run.seconds = run.seconds.value_or(0) +
                  (newClock ? unseen + *bar.elapsed : std::max(0.0, *bar.elapsed - last.elapsed.value_or(0)));
  } else if (bar.secondsPerStep) {
    run.seconds = run.seconds.value_or(0) + std::max(0.0, steps) * *bar.secondsPerStep;
  }

  // A bar that is much shorter than the run is other work, unless it turns out to repeat.
  if (!run.perEpoch && expectedTotal_ && 2 * bar.size < *expectedTotal_) return std::nullopt;
  BarPosition position{.step = run.step(), .newBar = newBar};
  if (bar.elapsed || bar.secondsPerStep) position.seconds = run.seconds;
  if (!run.perEpoch) position.total = bar.size;
  if (run.epochs) position.total = *run.epochs * bar.size;
  return position;
}

}  // namespace trimtab::progress
