// The checks of member clusters. They rest on what the operator has stored, so they need no way into a
// member.
#pragma once

#include <span>

#include "api/accelerator_pool.h"
#include "cli/doctor.h"

namespace trimtab::cli {

// Whether the pool's Ready condition is about its cluster, and not about the pool.
bool isCutOff(const api::AcceleratorPool& pool);

void examineMembers(std::vector<Check>& checks, const Json& deployment,
                    std::span<const api::AcceleratorPool> pools);

}  // namespace trimtab::cli
