#include "core/planner/multislice.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "core/planner/fit.h"
#include "core/planner/pod_fit.h"

namespace trimtab::planner {
namespace {

using Group = std::vector<const Offering*>;

bool areAlike(const Pool& first, const Pool& other) {
  return other.problem.empty() && other.spec.cluster == first.spec.cluster && other.price &&
         other.maxNodes > 0 &&
         std::tie(first.accelerator, first.topology, first.sliceHosts, first.spec.capacity,
                  first.spec.region) == std::tie(other.accelerator, other.topology, other.sliceHosts,
                                                 other.spec.capacity, other.spec.region);
}

bool mayShareZone(const Offering* first, const Offering* other) {
  return first->pool->zones.empty() || other->pool->zones.empty() || first->pool->zones == other->pool->zones;
}

// Partners that the job runs on, or waits for, are kept.
Group groupLedBy(const Offering& lead, const api::TrainingJob& job, std::span<const Offering> offerings) {
  if (lead.fromCatalog) return Group(job.spec.tpu->slices, &lead);
  const api::Attempt* live = job.status.live();
  const api::Placement* settled = job.status.reservation ? &job.status.reservation->placement : nullptr;
  if (const auto& request = job.status.capacityRequest; request && request->placement.pool == lead.pool->name)
    settled = &request->placement;
  if (live != nullptr && live->placement.pool == lead.pool->name && (!live->end || settled == nullptr))
    settled = &live->placement;
  const auto kept = settled != nullptr && settled->pool == lead.pool->name ? settled->otherSlices
                                                                           : std::vector<std::string>{};

  std::vector<std::pair<std::tuple<long, int, int, HourlyRate, std::string>, const Offering*>> partners;
  for (const Offering& offering : offerings) {
    const Pool& pool = *offering.pool;
    if (&offering == &lead || !areAlike(*lead.pool, pool) || !isChosenKind(job.spec, pool) ||
        !checkPodFit(job, pool))
      continue;
    const Fit fit = offering.fit(placementIn(pool, pool.sliceHosts * pool.chipsPerNode), {});
    partners.push_back({{std::ranges::find(kept, pool.name) - kept.begin(), severityOf(fit.rejectReason),
                         fit.newNodes, pool.price->node, pool.name},
                        &offering});
  }
  std::ranges::sort(partners);
  Group group{&lead};
  for (const auto& [order, partner] : partners) {
    if (std::ssize(group) < job.spec.tpu->slices &&
        std::ranges::all_of(group,
                            [other = partner](const Offering* each) { return mayShareZone(each, other); }))
      group.push_back(partner);
  }
  return group;
}

Fit fitInAll(const Group& group, const api::Placement& placement, std::optional<Duration> length) {
  Fit all{.shared = true};
  for (const Offering* offering : group) {
    const Fit fit = offering->fit(placement.partIn(offering->pool->name), length);
    all.backlog = std::max(all.backlog, fit.backlog);
    all.newNodes += fit.newNodes;
    all.lacksNodes = all.lacksNodes || fit.lacksNodes;
    all.nodesEnd = std::min(all.nodesEnd, fit.nodesEnd);
    all.shared = all.shared && fit.shared;
    if (severityOf(fit.rejectReason) <= severityOf(all.rejectReason)) continue;
    all.rejectReason = fit.rejectReason;
    all.why = offering == group.front() ? fit.why
                                        : fmt::format("in its partner {}, {}", offering->pool->name, fit.why);
  }
  return all;
}

Pool poolOf(const Group& group, int slices) {
  Pool pool = *group.front()->pool;
  if (!pool.problem.empty()) return pool;
  if (!pool.isSlice()) {
    pool.problem = fmt::format("spec.tpu.slices is {}, which needs multi-host slices", slices);
  } else if (std::ssize(group) < slices) {
    pool.problem = fmt::format(
        "spec.tpu.slices is {}, and the job may use only {} of this shape, capacity and zone; each slice "
        "needs a pool",
        slices, counted(std::ssize(group), "pool"));
  } else {
    HourlyRate sum = pool.rateFor(pool.chipsPerNode);
    for (const Offering* partner : std::span(group).subspan(1)) {
      pool.otherSlices.push_back(partner->pool->name);
      sum += partner->pool->price->node;
    }
    if (pool.price) pool.price->node = sum * (1.0 / slices);
    pool.sliceHosts *= slices;
    pool.maxNodes *= slices;
  }
  return pool;
}

}  // namespace

std::vector<Offering> combineSlices(const api::TrainingJob& job, std::span<const Offering> offerings,
                                    std::deque<Pool>& combined) {
  std::vector<Offering> result(offerings.begin(), offerings.end());
  for (std::size_t index = 0; index < offerings.size(); ++index) {
    if (offerings[index].pool->family() != api::Family::Tpu) continue;
    const Group group = groupLedBy(offerings[index], job, offerings);
    Offering& offering = result[index];
    offering.pool = &combined.emplace_back(poolOf(group, job.spec.tpu->slices));
    offering.fit = [group](const api::Placement& placement, std::optional<Duration> length) {
      return fitInAll(group, placement, length);
    };
  }
  return result;
}

}  // namespace trimtab::planner
