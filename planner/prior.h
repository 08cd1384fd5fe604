// What to expect of a job before it has been measured. docs/placement.md explains the figures.
#pragma once

#include "api/job_spec.h"

namespace trimtab::planner {

// What speed depends on. Pools that differ only in price or capacity share a shape.
struct Shape {
  std::string accelerator;
  int chips = 0;

  bool operator==(const Shape&) const = default;
};

// Bytes over all chips, if the spec says enough.
std::optional<double> memoryNeeded(const api::Model& model);

// Operations in one step, if the spec says enough.
std::optional<double> operationsPerStep(const api::JobSpec& spec);

// Useful operations a second.
double expectedThroughput(const api::JobSpec& spec, const Shape& shape);

}  // namespace trimtab::planner
