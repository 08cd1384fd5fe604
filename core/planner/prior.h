// How fast a job should be before it has been measured: the time for its arithmetic, and for communication
// over the real link. docs/concepts/estimates.md explains the figures.
#pragma once

#include "api/job_spec.h"
#include "core/planner/shape.h"

namespace trimtab::planner {

// These return operations per second: the chips' 16-bit peak, and what tuned training gets of it.
double peakThroughput(const Shape& shape);
double expectedThroughput(const api::JobSpec& spec, const Shape& shape);

// Returns the share of each step in which the chips should be waiting for each other.
double shareLostToNetwork(const api::JobSpec& spec, const Shape& shape);

}  // namespace trimtab::planner
