#include "cli/alternatives.h"

#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "cli/candidates.h"
#include "cli/status_offering.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "core/capacity/providers.h"

namespace trimtab::cli {
namespace {

using planner::Candidate;

bool isListed(const api::JobStatus& status, const Candidate& candidate) {
  return std::ranges::any_of(status.alternatives, [&](const api::Alternative& each) {
    return each.placement.sameAs(candidate.placement);
  });
}

Candidate candidateOf(const api::Alternative& listed, const planner::Ranking& others) {
  const Candidate* ranked = others.find(listed.placement);
  return {
      .placement = listed.placement,
      .speed = {.pace = 1,
                .cautious = ranked != nullptr ? ranked->speed.cautious / ranked->speed.pace : 0,
                .stepsPerSecond = listed.stepsPerSecond,
                .source = listed.source},
      .time = fromSeconds(listed.hours * 3600),
      .cost = listed.cost.value_or(Money{}),
      .priced = listed.cost.has_value(),
      .rejectReason = listed.rejected.empty() ? planner::RejectReason::None : planner::RejectReason::Unfit,
      .rejected = listed.rejected};
}

std::string markOf(const api::JobStatus& status, const api::Placement& placement) {
  if (status.live() != nullptr && status.live()->placement.sameAs(placement)) return "current";
  return status.reservation && status.reservation->placement.sameAs(placement) ? "next" : "";
}

}  // namespace

planner::Ranking rankByPoolStatus(Session& session, const api::TrainingJob& job, Time now) {
  if (!job.errors.empty() || job.status.finished()) return {};
  const auto ns = session.client().get(kube::pathOf("v1", "namespaces", "", job.meta.ns));
  std::deque<std::pair<api::AcceleratorPool, planner::Pool>> pools;
  std::vector<planner::Offering> offerings;
  const auto listed =
      session.client().list(kube::pathOf(api::kApiVersion, "acceleratorpools"), [&](const Json& each) {
        const api::AcceleratorPool parsed = api::parseAcceleratorPool(each);
        auto& [resource, pool] = pools.emplace_back(parsed, core::resolvePool(parsed));
        if (ns && !pool.spec.namespaceSelector.matches(labelsAt(*ns, {"metadata", "labels"})))
          pool.problem = "its namespaceSelector does not admit this namespace";
        offerings.push_back(offeringByStatus(pool, resource.status, job, now));
      });
  return listed ? planner::rank(job, offerings, {}, now) : planner::Ranking{};
}

Json alternativesJson(const api::TrainingJob& job, const planner::Ranking& others,
                      const std::string& waiting) {
  Json all = Json::array();
  for (const api::Alternative& each : job.status.alternatives) {
    all.push_back(toJson(candidateOf(each, others), job.spec.work));
    if (others.find(each.placement) == nullptr) all.back().erase("cautiousStepsPerSecond");
  }
  const bool holdsNothing = job.status.live() == nullptr && !job.status.reservation;
  for (const Candidate& each : others.candidates) {
    if (isListed(job.status, each)) continue;
    all.push_back(toJson(each, job.spec.work));
    if (holdsNothing) all.back().emplace("rejected", waiting);
  }
  return all;
}

std::string alternativesText(const api::TrainingJob& job, const planner::Ranking& others) {
  const api::JobStatus& status = job.status;
  const bool nominal =
      std::ranges::count(status.alternatives, api::SpeedSource::Unknown, &api::Alternative::source) > 0;
  std::vector<Row> open{{"PLACEMENT", "STEPS/S", "TIME", "COST", "SPEED", ""}};
  std::vector<Row> ruledOut{{"POOL", "CHIPS", "RULED OUT BECAUSE"}};
  for (const api::Alternative& each : status.alternatives) {
    const std::string mark = markOf(status, each.placement);
    if (mark.empty() && !each.rejected.empty()) {
      ruledOut.push_back({each.placement.pool, std::to_string(each.placement.chips), each.rejected});
    } else {
      open.push_back(
          {describe(each.placement), each.stepsPerSecond ? fmt::format("{:.3g}", *each.stepsPerSecond) : "-",
           formatDuration(fromSeconds(each.hours * 3600)), each.cost ? formatMoney(*each.cost) : "-",
           each.source == api::SpeedSource::Unknown && each.stepsPerSecond ? "-" : api::nameOf(each.source),
           mark + (each.rejected.empty() ? "" : ", but " + each.rejected)});
    }
  }
  for (const Candidate& each : others.candidates) {
    if (each.rejectReason >= planner::RejectReason::Busy && !isListed(status, each))
      ruledOut.push_back({each.placement.pool, std::to_string(each.placement.chips), each.rejected});
  }

  std::string text;
  if (open.size() > 1) {
    text = "\n" + paint(Colour::Bold, "The best placements, from now to the finish") + "\n" +
           formatTable(open) +
           "A cost includes any move, and any chips that the job would leave unused on its nodes.\n";
    if (!job.spec.clusters.empty() || (job.spec.checkpoint && !job.spec.checkpoint->region.empty()))
      text += "It also includes the egress of saves and restores outside the checkpoint's region.\n";
    if (nominal)
      text +=
          "These figures only compare the placements. Real ones need spec.work, or a measured speed and a "
          "total of steps.\n";
  }
  return ruledOut.size() > 1 ? text + "\n" + formatTable(ruledOut) : text;
}

}  // namespace trimtab::cli
