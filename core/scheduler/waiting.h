// A waiting job's turn, the queue that it joins, and what it is told of the wait.
#pragma once

#include "core/scheduler/policy.h"

namespace trimtab::core {

// Whether the job could have the placement once other jobs have left it.
bool isContended(const planner::Candidate& candidate);

// A job's turn is the last moment at which it can start and be sure of its deadline. It comes no later than
// Tuning::maxOvertaking() after the wait began, so waiting raises every job's claim.
Time turnOf(const SchedulingContext& context);

// Whether no contended placement should come free in time to be sure of the deadline.
bool wouldMissDeadline(const SchedulingContext& context);

// The job joins the queue in which it should finish first.
Wait waitForRoom(const SchedulingContext& context);
// When a job with a deadline must look at its choices again, as the best one changes with time.
Time nextReviewOf(const SchedulingContext& context);
// For a job that waits for cheaper capacity. Requires that it has an open placement.
Wait waitPatiently(const SchedulingContext& context);

}  // namespace trimtab::core
