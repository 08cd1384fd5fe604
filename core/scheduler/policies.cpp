#include "core/scheduler/policies.h"

#include <algorithm>
#include <array>

#include "core/scheduler/consolidate_policy.h"
#include "core/scheduler/displaced_policy.h"
#include "core/scheduler/edit_policy.h"
#include "core/scheduler/kueue_policy.h"
#include "core/scheduler/maintenance_policy.h"
#include "core/scheduler/pin_policy.h"
#include "core/scheduler/preempt_policy.h"
#include "core/scheduler/request_policy.h"
#include "core/scheduler/rightsize_policy.h"
#include "core/scheduler/start_policy.h"
#include "core/scheduler/stay_policy.h"

namespace trimtab::core {
namespace {

template <class Kind>
const Kind kInstance{};

// The most pressing reason comes first. Those after PinPolicy see only jobs that may be moved to save money.
constexpr auto kPolicies = std::to_array<const Policy*>({
    &kInstance<DisplacedPolicy>,
    &kInstance<PreemptPolicy>,
    &kInstance<KueuePolicy>,
    &kInstance<RequestPolicy>,
    &kInstance<StartPolicy>,
    &kInstance<MaintenancePolicy>,
    &kInstance<EditPolicy>,
    &kInstance<PinPolicy>,
    &kInstance<RightsizePolicy>,
    &kInstance<ConsolidatePolicy>,
    &kInstance<StayPolicy>,
});

}  // namespace

std::vector<Command> askPolicies(const SchedulingContext& context) {
  std::vector<Command> commands;
  for (const Policy* policy : kPolicies) {
    Proposal proposal = policy->propose(context);
    std::ranges::move(proposal.commands, std::back_inserter(commands));
    if (proposal.decided) break;
  }
  return commands;
}

bool wouldChangeCourse(const SchedulingContext& context) {
  const auto onlyTells = [](const Command& each) {
    const auto* wake = std::get_if<WakeAt>(&each);
    return std::holds_alternative<SetCondition>(each) || std::holds_alternative<ClearCondition>(each) ||
           (wake != nullptr && wake->time == kNever);
  };
  for (const Policy* policy : kPolicies) {
    // It would only put into words that the others have found nothing.
    if (policy == &kInstance<StayPolicy>) continue;
    const Proposal proposal = policy->propose(context);
    if (!std::ranges::all_of(proposal.commands, onlyTells)) return true;
    if (proposal.decided) break;
  }
  return false;
}

}  // namespace trimtab::core
