#include "core/lifecycle/checkpoint_watch.h"

#include "core/planner/checkpoint_interval.h"

namespace trimtab::core {

// The advice stands between attempts, so that it is not given again after each preemption.
void watchCheckpointInterval(ReconcileContext& context) {
  using api::condition::kCheckpointCostly;
  api::Conditions& conditions = context.status.conditions;
  if (context.status.finished()) return api::removeCondition(conditions, kCheckpointCostly);
  if (!context.scheduling.profiled || context.status.live() == nullptr) return;
  const planner::Candidate* course = context.rank().find(context.status.live()->placement);
  const bool given = context.status.intervalAdvised;
  const auto better = course != nullptr
                          ? planner::betterInterval(context.job, *course, context.tuning.assumptions, given)
                          : std::nullopt;
  context.status.intervalAdvised = better.has_value();
  if (!better) return api::removeCondition(conditions, kCheckpointCostly);
  const std::string message = describe(*better, context.job, *course);
  const bool tooLong = better->interval < context.spec.checkpoint->interval;
  if (context.setCondition(kCheckpointCostly, true, tooLong ? "IntervalTooLong" : "IntervalTooShort",
                           message))
    context.tell(kCheckpointCostly, message);
}

}  // namespace trimtab::core
