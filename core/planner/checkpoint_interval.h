// A job on spot that saves too seldom loses work to preemptions, and one that saves too often loses it to
// saving.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

struct BetterInterval {
  Duration interval;
  Money saving;
};

// Returns the interval at which the job would cost least on this placement, if that saves real money. Advice
// that has been `given` stands down to half that saving, so that it does not come and go.
std::optional<BetterInterval> betterInterval(const api::TrainingJob& job, const Candidate& candidate,
                                             const Assumptions& assumptions, bool given = false);

// Returns a sentence without its full stop.
std::string describe(const BetterInterval& better, const api::TrainingJob& job, const Candidate& candidate);

}  // namespace trimtab::planner
