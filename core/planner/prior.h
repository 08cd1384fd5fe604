// What to expect of a job before it has been measured. docs/estimates.md explains the figures.
#pragma once

#include "api/job_spec.h"
#include "api/job_status.h"

namespace trimtab::planner {

// What speed depends on. Pools that differ only in price or capacity share a shape.
struct Shape {
  std::string accelerator;
  int chips = 0;

  bool operator==(const Shape&) const = default;
};

// A pod gets the CPUs that it requests on any machine, so all CPU placements are one shape.
Shape shapeOf(const std::string& accelerator, int chips);
inline Shape shapeOf(const api::Placement& placement) {
  return shapeOf(placement.accelerator, placement.chips);
}

// Bytes over all chips.
struct MemoryNeed {
  double minimum = 0;  // With less, the job certainly does not fit.
  double likely = 0;   // With less, it may not fit.
};

// Both zero if the spec does not say enough.
MemoryNeed expectedMemory(const api::Model& model);

// Operations in one step, attention aside, if the spec says enough.
std::optional<double> operationsPerStep(const api::JobSpec& spec);

// These return operations per second: the chips' 16-bit peak, and what tuned training gets of it.
double peakThroughput(const Shape& shape);
double expectedThroughput(const api::JobSpec& spec, const Shape& shape);

}  // namespace trimtab::planner
