// The pools that one could create from the catalog, for planning before there is a cluster.
#pragma once

#include <set>

#include "api/accelerator_pool.h"

namespace trimtab::planner {

// Each ranked machine and slice that has a list price, on spot, on demand and as flex-start. No `regions`
// means all of them, but without the doubtful spot prices, which would otherwise always win. TPU slices come
// in the usual shapes, and in any of `topologies` that Google offers.
std::vector<api::AcceleratorPool> catalogPools(const std::vector<std::string>& regions,
                                               std::set<std::string> topologies = {});

}  // namespace trimtab::planner
