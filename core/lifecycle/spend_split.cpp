#include "core/lifecycle/spend_split.h"

#include <algorithm>

#include "core/lifecycle/outcome.h"

namespace trimtab::core {
namespace {

using api::AttemptEnd;

bool keepsItsWork(const api::Attempt& attempt, const api::JobSpec& spec) {
  return attempt.end == AttemptEnd::Finished || (spec.checkpoint && savedAtItsEnd(attempt));
}

// New spend is sorted by what the job was doing in the status before this step.
void sortNewSpend(api::SpendSplit& split, Money spent, const api::JobStatus& before) {
  const api::Attempt* attempt = before.live();
  const HourlyRate rate = before.cost.meter.rate;
  const double ownShare = attempt != nullptr && rate > HourlyRate{}
                              ? std::min(1.0, attempt->placement.hourly.usd() / rate.usd())
                              : 0;
  const Money own = spent * ownShare;
  split.overlap += spent - own;
  if (attempt == nullptr) return;
  // Without a step gauge, training is taken to begin with the trainer.
  if (!attempt->runningTime || (attempt->advanceTime && !attempt->trainingTime)) {
    split.startup += own;
  } else if (wasPlanned(*attempt)) {
    split.overlap += own;
  }
}

}  // namespace

void splitSpend(ReconcileContext& context, const api::JobStatus& before) {
  api::Cost& cost = context.status.cost;
  sortNewSpend(cost.split, cost.meter.settled - before.cost.meter.settled, before);

  const Money open = cost.meter.settled - cost.split.total();
  const api::Attempt* attempt = before.live();
  if (attempt == nullptr) {
    cost.split.useful += open;  // A status may have been stored before spend was split.
    return;
  }
  const Money atRisk = context.spec.checkpoint
                           ? std::min(open, attempt->placement.hourly * context.spec.checkpoint->interval)
                           : open;
  cost.split.useful += open - atRisk;
  const auto now = std::ranges::find(context.status.attempts, attempt->number, &api::Attempt::number);
  if (now->endTime) (keepsItsWork(*now, context.spec) ? cost.split.useful : cost.split.lost) += atRisk;
}

}  // namespace trimtab::core
