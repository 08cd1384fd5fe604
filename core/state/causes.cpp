#include "core/state/causes.h"

#include "core/planner/catalog.h"

namespace trimtab::core {

using api::AttemptEnd;
using api::Cause;

// An attempt that the first release ended has no stored cause, so one is derived from its end.
std::optional<Cause> causeOf(const api::Attempt& attempt) {
  if (attempt.cause || !attempt.end) return attempt.cause;
  switch (*attempt.end) {
    case AttemptEnd::Failed:
      return Cause::Crashed;
    case AttemptEnd::Stalled:
      return Cause::Stalled;
    case AttemptEnd::OutOfMemory:
      return attempt.failure && attempt.failure->reason == kHostOutOfMemory ? Cause::HostOutOfMemory
                                                                            : Cause::ChipsOutOfMemory;
    case AttemptEnd::Preempted:
      return causeOfLostNode(attempt.placement.capacity);
    case AttemptEnd::NotStarted:
      return Cause::NodeRefused;
    default:
      return std::nullopt;
  }
}

std::optional<Consequence> consequenceOf(const api::Attempt& attempt) {
  const auto cause = causeOf(attempt);
  if (!cause) return std::nullopt;
  Consequence consequence = consequenceOf(*cause);
  // The next attempt can be given more memory only if the catalog knows how much this one had.
  if (consequence.remedy == Remedy::GrowMemory && planner::findChip(attempt.placement.accelerator) == nullptr)
    consequence.remedy = Remedy::UseRetry;
  return consequence;
}

}  // namespace trimtab::core
