// The live attempt, from its launch until every trainer runs.
#pragma once

#include "core/lifecycle/reconcile_context.h"

namespace trimtab::core {

// Takes a Starting job to Running, or to Stopping if its gang cannot start.
void superviseStart(ReconcileContext& context, api::Attempt& attempt, const std::vector<PodView>& pods);

}  // namespace trimtab::core
