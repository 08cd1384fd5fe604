// Which machine a ComputeClass gets when its rule names only the chips.
#pragma once

#include "api/node_pool.h"

namespace trimtab::planner {

// Returns the machine type that the facts name. Otherwise it returns `stated` if that has their chips or is
// not in the catalog, or else the smallest machine that has them, which is what a placeholder brings.
std::string machineTypeOf(const api::NodePoolFacts& facts, const std::string& stated = "");

}  // namespace trimtab::planner
