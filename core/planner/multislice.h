// For a job with spec.tpu.slices above 1.
#pragma once

#include <deque>

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Offers each TPU pool together with its best partners, as one large slice; other offers pass through.
// The result points into `combined`, and into `offers`.
std::vector<Offering> combineSlices(const api::TrainingJob& job, std::span<const Offering> offerings,
                                    std::deque<Pool>& combined);

}  // namespace trimtab::planner
