#include "planner/multislice.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "planner/fit.h"
#include "planner/pod_fit.h"

namespace trimtab::planner {
namespace {

using Group = std::vector<const Offer*>;

bool areAlike(const Pool& first, const Pool& other) {
  return other.problem.empty() && other.price && other.maxNodes > 0 &&
         std::tie(first.accelerator, first.topology, first.sliceHosts, first.spec.capacity,
                  first.spec.region) == std::tie(other.accelerator, other.topology, other.sliceHosts,
                                                 other.spec.capacity, other.spec.region);
}

bool mayShareZone(const Offer* first, const Offer* other) {
  return first->pool->zones.empty() || other->pool->zones.empty() || first->pool->zones == other->pool->zones;
}

// Partners that the job runs on, or waits for, are kept.
Group groupLedBy(const Offer& lead, const api::TrainingJob& job, std::span<const Offer> offers) {
  const api::Attempt* live = job.status.live();
  const api::Placement* settled = job.status.target ? &job.status.target->placement : nullptr;
  if (live != nullptr && live->placement.pool == lead.pool->name && (!live->end || settled == nullptr))
    settled = &live->placement;
  const auto kept = settled != nullptr && settled->pool == lead.pool->name ? settled->otherSlices
                                                                           : std::vector<std::string>{};

  std::vector<std::pair<std::tuple<long, Obstacle, int, HourlyRate, std::string>, const Offer*>> partners;
  for (const Offer& offer : offers) {
    const Pool& pool = *offer.pool;
    if (&offer == &lead || !areAlike(*lead.pool, pool) || !isChosenKind(job.spec, pool) ||
        !checkPodFit(job, pool))
      continue;
    const Room room = offer.roomFor(placementIn(pool, pool.sliceHosts * pool.chipsPerNode));
    partners.push_back({{std::ranges::find(kept, pool.name) - kept.begin(), room.obstacle, room.newNodes,
                         pool.price->node, pool.name},
                        &offer});
  }
  std::ranges::sort(partners);
  Group group{&lead};
  for (const auto& [order, partner] : partners) {
    if (std::ssize(group) < job.spec.tpu->slices &&
        std::ranges::all_of(group,
                            [other = partner](const Offer* each) { return mayShareZone(each, other); }))
      group.push_back(partner);
  }
  return group;
}

Room roomInAll(const Group& group, const api::Placement& placement) {
  Room all{.shared = true};
  for (const Offer* offer : group) {
    const Room room = offer->roomFor(placement.partIn(offer->pool->name));
    all.newNodes += room.newNodes;
    all.shared = all.shared && room.shared;
    if (room.obstacle <= all.obstacle) continue;
    all.obstacle = room.obstacle;
    all.why =
        offer == group.front() ? room.why : fmt::format("in its partner {}, {}", offer->pool->name, room.why);
    all.full = room.full && offer == group.front();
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
    for (const Offer* partner : std::span(group).subspan(1)) {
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

std::vector<Offer> combineSlices(const api::TrainingJob& job, std::span<const Offer> offers,
                                 std::deque<Pool>& combined) {
  std::vector<Offer> result(offers.begin(), offers.end());
  for (std::size_t index = 0; index < offers.size(); ++index) {
    if (offers[index].pool->family() != api::Family::Tpu) continue;
    const Group group = groupLedBy(offers[index], job, offers);
    Offer& offer = result[index];
    offer.pool = &combined.emplace_back(poolOf(group, job.spec.tpu->slices));
    offer.roomFor = [group](const api::Placement& placement) { return roomInAll(group, placement); };
    // Losing any slice stops them all.
    offer.history.preemptions *= job.spec.tpu->slices;
  }
  return result;
}

}  // namespace trimtab::planner
