#include <gmock/gmock.h>

#include "core/scheduler/scheduling_context.h"

namespace trimtab::core {
namespace {

void reject(planner::Ranking& ranking, const char* pool, planner::RejectReason reason, const char* why) {
  planner::Candidate& candidate = ranking.candidates.emplace_back();
  candidate.placement.pool = pool;
  candidate.rejectReason = reason;
  candidate.rejected = why;
}

TEST(NearestVerdict, NamesAPoolThatTheJobCanWaitFor) {
  planner::Ranking ranking;
  reject(ranking, "l4", planner::RejectReason::TooSlow, "it is too slow");
  EXPECT_EQ(nearestVerdict(ranking), "in l4: it is too slow");
  reject(ranking, "a100", planner::RejectReason::Busy, "it is busy");
  EXPECT_EQ(nearestVerdict(ranking), "in a100: it is busy");
}

}  // namespace
}  // namespace trimtab::core
