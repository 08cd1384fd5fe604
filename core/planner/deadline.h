// Adjusts a ranking to the job's deadline. A placement is allowed unless it makes a miss much more likely
// than the safest one does; see deadline_risk.h. The allowed ones are scored by what a visit to each is
// expected to gain, with progress valued at its shadow price; see work_price.h. docs/concepts/placement.md
// works an example.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Rules out what would endanger the deadline and, for a job that can move, scores the rest by the worth of
// the progress they buy. Does nothing without a deadline still ahead, or for a job of unknown length.
void steerByDeadline(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions, Time now);

}  // namespace trimtab::planner
