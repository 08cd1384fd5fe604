// How long a job's chips spend exchanging gradients and weights, over the links that its pods really have.
#pragma once

#include "api/job_spec.h"
#include "core/planner/shape.h"

namespace trimtab::planner {

// The slowest kind of link between a placement's chips.
enum class Link { None, Pcie, NvLink, Ici, GpuDirect, Tcp };
constexpr auto spellings(Link) { return std::array{"none", "PCIe", "NVLink", "ICI", "GPUDirect", "TCP"}; }

// Of the chips whose nodes can be linked so, only the A100 must be on another cloud for it.
inline bool gkeLacksGpuDirect(const std::string& accelerator) {
  return accelerator.find("a100") != std::string::npos;
}

Link linkOf(const api::JobSpec& spec, const Shape& shape);

// Returns the seconds of communication in one step.
double communicationSeconds(const api::JobSpec& spec, const Shape& shape);

}  // namespace trimtab::planner
