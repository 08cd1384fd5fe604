// A pool's conditions. They are for people to read, and no decision depends on them.
#pragma once

#include "core/capacity/provider.h"

namespace trimtab::core {

void setConditions(PoolDecision& decision, const PoolContext& context);

}  // namespace trimtab::core
