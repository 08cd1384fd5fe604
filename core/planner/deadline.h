// Adjusts a ranking to the job's deadline. A placement is allowed while a sure way to finish in time remains.
// The allowed ones are then scored at the shadow price of progress; see work_price.h. docs/placement.md
// explains the method.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Rules out what would endanger the deadline and, for a job that can move, scores the rest by the worth of
// the progress they buy. Does nothing without a deadline still ahead, or for a job of unknown length.
void steerByDeadline(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions, Time now);

}  // namespace trimtab::planner
