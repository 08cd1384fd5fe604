#include "core/scheduler/start_policy.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/scheduler/waiting.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using planner::Candidate;
using planner::RejectReason;
using namespace api::condition;

std::string reasonForChoice(const planner::Ranking& ranking, const Candidate& choice) {
  std::string reason = fmt::format("{}: {}", describe(choice.placement), costOf(choice));
  const auto& all = ranking.candidates;
  if (&choice != &all.front()) {
    reason += fmt::format("; {} would cost {}, but other jobs gain more from it", all[0].placement.pool,
                          formatMoney(all[0].cost));
  } else if (all.size() > 1 && all[1].rejectReason == RejectReason::None) {
    reason += fmt::format("; next best is {} at {}", describe(all[1].placement), formatMoney(all[1].cost));
  }
  for (const RejectReason kind : {RejectReason::TooSlow, RejectReason::Busy}) {
    const auto missed = std::ranges::find(
        all, severityOf(kind), [](const Candidate& each) { return severityOf(each.rejectReason); });
    if (missed == all.end() || missed->cost >= choice.cost) continue;
    reason += fmt::format("; {} would cost {}, but {}", missed->placement.pool, formatMoney(missed->cost),
                          missed->rejected);
  }
  return reason;
}

Proposal reserveBest(const SchedulingContext& context) {
  auto [choice, preferences] = context.choose();
  const std::string reason = shorten(reasonForChoice(context.rank(), choice), kMaxMessageBytes);
  Proposal proposal = decide(
      Reserve{{choice.placement, reason, context.now}, std::move(preferences)},
      SetCondition{kPlaced, false, "Provisioning", "waiting for " + describe(choice.placement)},
      Notice{false, "Placed",
             fmt::format("Starting on {}{}", describe(choice.placement),
                         choice.speed.source == api::SpeedSource::Unknown ? "" : ", for " + costOf(choice))});
  warnOfSplit(proposal, context.job, choice.placement);
  if (std::string warning = budgetWarning(context.job, choice); !warning.empty())
    proposal.commands.emplace_back(Notice{true, "BudgetTooSmall", std::move(warning)});
  return proposal;
}

SetCondition admitted() { return {kAdmitted, true, "Fits", "a pool can run the job"}; }

// The dry run would say this too, but only after the job had waited out the queue at the wrong priority.
SetCondition priorityClassMissing(const api::JobSpec& spec) {
  const std::string why =
      fmt::format("PriorityClass {} does not exist; create it, or correct the template's priorityClassName",
                  spec.priorityClassName);
  return {kAdmitted, false, "PodRefused", why,
          Notice{true, "PodRefused", "The job cannot start, because " + why}};
}

Proposal waitForCapacity(const SchedulingContext& context, const std::string& message) {
  const Wait wait = waitForRoom(context);
  const Time overdue = wait.place ? wait.place->since + context.tuning.starvationTimeout : kNever;
  const Notice notice{false, "Waiting", "Waiting at no cost for room " + nearestVerdict(context.rank())};
  return decide(wait, WakeAt{overdue > context.now ? overdue : kNever},
                context.seen.priorityClassMissing ? priorityClassMissing(context.job.spec) : admitted(),
                SetCondition{kPlaced, false, "WaitingForCapacity", message, notice});
}

// The reason for the Admitted condition of a job that cannot simply wait.
std::string refusalOf(const SchedulingContext& context, const Candidate& nearest) {
  if (nearest.rejectReason == RejectReason::NoPrice) return "NoPrice";
  if (nearest.rejectReason != RejectReason::PodRefused) return "NothingFits";
  const auto& avoid = context.job.status.avoid;
  const auto entry = std::ranges::find(avoid, nearest.placement.pool, &api::AvoidedPool::pool);
  return entry != avoid.end() && context.now < entry->until && !entry->reason.empty() ? entry->reason
                                                                                      : "PodRefused";
}

Proposal refuse(const std::string& reason, const std::string& details, const std::string& summary) {
  return decide(Wait{}, SetCondition{kPlaced, false, "NotAdmitted", "see the Admitted condition"},
                SetCondition{kAdmitted, false, reason, details, Notice{true, reason, summary}});
}

Proposal refuse(const std::string& reason, const planner::Ranking& ranking) {
  return refuse(reason, verdicts(ranking), "Not starting " + nearestVerdict(ranking));
}

Proposal refuseUnknownPools(const api::JobSpec& spec) {
  constexpr std::size_t kMaxListBytes = 100;
  const std::string why = fmt::format("no AcceleratorPool has a name in spec.pools ({})",
                                      shorten(join(spec.pools, ", "), kMaxListBytes));
  return refuse("NothingFits", why, "Not starting, because " + why);
}

Proposal explainWait(const SchedulingContext& context) {
  const planner::Ranking& ranking = context.rank();
  if (!ranking.waitFor.empty()) {
    const std::string why = waitingReason(ranking);
    return decide(
        waitPatiently(context), admitted(),
        SetCondition{
            kPlaced, false, "WaitingForCheaperCapacity", why,
            Notice{false, "Waiting",
                   fmt::format("Waiting at no cost for {}, which is cheaper and still meets the deadline",
                               ranking.waitFor)}});
  }
  const auto exists = [&](const std::string& name) { return context.snapshot.pools().contains(name); };
  if (const api::JobSpec& spec = context.job.spec;
      !spec.pools.empty() && std::ranges::none_of(spec.pools, exists))
    return refuseUnknownPools(spec);
  if (const auto& names = context.job.spec.clusters;
      !names.empty() && !context.job.spec.allowsCluster("*") &&
      std::ranges::none_of(names,
                           [&](const std::string& name) { return context.seen.clusters.contains(name); })) {
    const std::string why = ClusterLink::unknown().describe(names.front()) + " in spec.clusters";
    return refuse(ClusterLink::kUnknown, why, "Not starting, because " + why);
  }
  if (ranking.candidates.empty()) return refuse("NothingFits", ranking);

  const Candidate& nearest = ranking.candidates.front();
  if (nearest.rejectReason == RejectReason::OverBudget) {
    return decide(Suspend{},
                  SetCondition{kPlaced, false, "BudgetReached", nearest.rejected,
                               Notice{true, "BudgetReached", "Suspending the job: " + nearest.rejected}});
  }
  if (isAttainable(nearest.rejectReason)) return waitForCapacity(context, verdicts(ranking));
  return refuse(refusalOf(context, nearest), ranking);
}

}  // namespace

Proposal StartPolicy::propose(const SchedulingContext& context) const {
  if (!inState<state::Queued>(context.job.status)) return {};
  if (context.rank().choice() != nullptr) return reserveBest(context);
  Proposal proposal = explainWait(context);
  if (context.job.deadline() > context.now) proposal.commands.emplace_back(WakeAt{nextReviewOf(context)});
  return proposal;
}

}  // namespace trimtab::core
