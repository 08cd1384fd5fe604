#include "core/lifecycle/alternatives.h"

#include <cmath>

#include "base/text.h"
#include "core/planner/moves.h"

namespace trimtab::core {
namespace {

// Every status write carries them, so they are few and short.
constexpr std::size_t kMaxAlternatives = 4;
constexpr std::size_t kMaxReasonBytes = 200;

api::Alternative describeAlternative(const planner::Candidate& candidate, Money cost) {
  return {.placement = candidate.placement,
          .hours = std::round(inHours(candidate.time) * 1e4) / 1e4,
          .cost = candidate.priced ? std::optional(cost) : std::nullopt,
          .stepsPerSecond = candidate.speed.stepsPerSecond,
          .source = candidate.speed.source,
          .rejected = shorten(candidate.rejected, kMaxReasonBytes)};
}

}  // namespace

void recordAlternatives(ReconcileContext& context) {
  std::vector<api::Alternative>& listed = context.status.alternatives;
  listed.clear();
  // A job that waits has every pool's verdict in its conditions.
  if (context.status.live() == nullptr && !context.status.reservation) return;
  const planner::Ranking& ranking = context.rank();
  const auto& staying = ranking.staying;
  listed.reserve(kMaxAlternatives);
  if (staying) listed.push_back(describeAlternative(*staying, staying->cost));
  for (const planner::Candidate& each : ranking.candidates) {
    if (listed.size() == kMaxAlternatives) break;
    if (staying && each.placement.sameAs(staying->placement)) continue;
    listed.push_back(
        describeAlternative(each, staying ? planner::costWithMove(context.job, ranking, each) : each.cost));
  }
}

}  // namespace trimtab::core
