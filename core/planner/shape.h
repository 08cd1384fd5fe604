// What a job's speed depends on. Pools that differ only in price or capacity share a shape.
#pragma once

#include "api/job_status.h"

namespace trimtab::planner {

struct Shape {
  SharedText accelerator;
  int chips = 0;
  int nodes = 1;  // Only GPUs count them, because the hosts of a TPU slice are joined as its chips are.

  bool operator==(const Shape&) const = default;
};

// A pod gets the CPUs that it requests on any machine, so all CPU placements are one shape.
inline Shape shapeOf(const api::Placement& placement) {
  return {placement.accelerator, placement.family() == api::Family::Cpu ? 1 : placement.chips,
          placement.family() == api::Family::Gpu ? std::max(1, placement.nodes) : 1};
}

inline bool isOf(const api::Measurement& measurement, const Shape& shape) {
  return measurement.accelerator == shape.accelerator && measurement.chips == shape.chips &&
         (measurement.nodes == 0 || measurement.nodes == shape.nodes);
}

}  // namespace trimtab::planner
