// Picks the run's progress bar from among all that a trainer draws, and counts its steps across epochs.
#pragma once

#include "core/progress/formats.h"

namespace trimtab::progress {

struct BarPosition {
  std::int64_t step = 0;
  std::optional<std::int64_t> total;
  std::optional<double> seconds;  // The trainer's clock, from no particular start.
  bool newBar = false;            // Earlier positions were those of some other work.
};

class BarFollower {
 public:
  BarFollower(std::optional<std::int64_t> expectedTotal, std::int64_t startStep)
      : expectedTotal_(expectedTotal), startStep_(startStep) {}

  void announce(const Epoch& epoch) { announced_ = epoch; }
  // Returns nothing if the bar is not the run's.
  std::optional<BarPosition> follow(Bar bar, bool nested);

 private:
  // The bar that is taken for the run's.
  struct Followed {
    Bar last;
    bool perEpoch = false;
    std::int64_t epochsDone = 0;
    std::optional<std::int64_t> epochs;
    std::optional<double> seconds;

    std::int64_t step() const { return epochsDone * last.size + last.count; }
  };

  bool spansEpochs(const Bar& bar) const;
  bool beginsEpoch(const Bar& bar) const;
  bool takesOver(const Bar& bar, bool nested) const;
  void countEpochs(const Bar& bar, bool restarted);

  std::optional<std::int64_t> expectedTotal_;
  std::int64_t startStep_;
  std::optional<Epoch> announced_;  // No bar has been counted for this epoch yet.
  bool countsFromZero_ = false;     // The trainer has named an epoch 0.
  std::int64_t wholeRunSize_ = 0;   // A bar of this size covers the run, though its title names epochs.
  std::optional<Followed> run_;
};

}  // namespace trimtab::progress
