// What an attempt's objects and a pool's placeholders have in common.
#pragma once

#include <nlohmann/json.hpp>

#include "core/planner/pool.h"

namespace trimtab::controllers {

inline constexpr const char* kDoNotDisrupt = "karpenter.sh/do-not-disrupt";

// The labels of everything that belongs to a job.
Json labelsOf(const api::Meta& job);
Json ownedBy(const char* kind, const api::Meta& owner, bool inMember);
void sendToPool(Json& podSpec, const planner::Pool& pool);
void requestChips(Json& container, api::Family family, int chips);

}  // namespace trimtab::controllers
