#include "core/lifecycle/capacity_request.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "core/lifecycle/bounded_loss.h"
#include "core/lifecycle/reservation.h"
#include "core/scheduler/admission.h"

namespace trimtab::core {
namespace {

using planner::RejectReason;

std::vector<const RequestView*> provisioningRequestsOf(const ReconcileContext& context,
                                                       const api::Reservation& request) {
  std::vector<const RequestView*> found;
  for (const std::string& name : request.placement.pools()) {
    const auto& all = context.snapshot.pool(name)->supply().requests;
    if (const auto own = all.find(api::requestName(request.provisioningRequest, name)); own != all.end())
      found.push_back(&own->second);
  }
  return found;
}

// Whether a node is billed for the request alone.
bool hasAnyNode(const ReconcileContext& context, const api::Reservation& request) {
  const auto waits = [](const auto& load) {
    return std::ranges::none_of(load.second.allocations, &Allocation::isAttempt);
  };
  return std::ranges::any_of(request.placement.pools(), [&](const std::string& name) {
    return std::ranges::any_of(
        context.snapshot.pool(name)->nodesOf(context.job.meta.uid),
        [&](const NodeInfo* node) { return !node->planned() && std::ranges::all_of(node->loads(), waits); });
  });
}

std::optional<std::string> whyHopeless(ReconcileContext& context, api::Reservation& request) {
  if (!context.seen.in(request.placement).kueue.queue.empty())
    return "the job is now in one of Kueue's queues";
  const planner::Candidate* candidate = context.rank().find(request.placement);
  if (candidate == nullptr) return "the pool or the size is no longer on offer";
  const RejectReason reason = candidate->rejectReason;
  const bool delivered = reason <= RejectReason::TooSlow;
  const auto own = provisioningRequestsOf(context, request);
  for (const RequestView* each : own) {
    if (delivered || (each->failure.empty() && !each->lapsed)) continue;
    std::string why = each->lapsed ? "GKE has taken back some of its nodes" : each->failure;
    context.avoid(request.placement.pool, context.tuning.maxBackoff, why);
    return why;
  }
  // A request that GKE has keeps its place while the pool backs off for another. Any request outlasts a
  // stockout.
  const auto isOnlyOutOfStock = [&](const std::string& name) {
    const PoolSnapshot::Supply& supply = context.snapshot.pool(name)->supply();
    return supply.queues && (supply.shortage.empty() || supply.outOfStock);
  };
  const bool pausesOnly = reason == RejectReason::Stockout &&
                          (!own.empty() || std::ranges::all_of(request.placement.pools(), isOnlyOutOfStock));
  if (!delivered && reason != RejectReason::AwaitsCloud && !pausesOnly) return candidate->rejected;

  if (!request.deliveryTime && request.checked && hasAnyNode(context, request))
    request.deliveryTime = context.now;
  const Duration timeout = context.snapshot.pool(request.placement.pool)->pool().nodeTimeout();
  if (!request.deliveryTime || !context.reached(*request.deliveryTime + timeout)) return std::nullopt;
  return fmt::format(
      delivered
          ? fmt::runtime("its nodes have stood idle for {}, and the job could not move to them")
          : fmt::runtime("only some of its nodes came within {}; queuedProvisioning brings all at once"),
      formatDuration(timeout));
}

}  // namespace

void advanceCapacityRequest(ReconcileContext& context) {
  api::Reservation& request = *context.status.capacityRequest;
  const auto& check = context.seen.requestCheck;
  takeDryRun(context, request, check);
  avoidUnsuitedNodes(context, request);
  if (const auto why = whyHopeless(context, request)) return withdrawRequest(context, *why);
  request.checked = request.checked || (check && check->reservedAt == request.since);
}

void withdrawRequest(ReconcileContext& context, const std::string& why) {
  const auto request = std::exchange(context.status.capacityRequest, std::nullopt);
  if (!request) return;
  context.tell("RequestWithdrawn",
               fmt::format("Leaving Google's queue for {}: {}", describe(request->placement), why));
  // A new request would keep the same nodes from being removed, or buy others that went unused too.
  const PoolSnapshot* pool = context.snapshot.pool(request->placement.pool);
  if (request->deliveryTime && pool != nullptr)
    context.avoid(request->placement.pool, kAvoidanceFactor * pool->pool().nodeTimeout(), why);
  context.rankAgain();
}

bool cameByOwnRequest(const ReconcileContext& context, const api::Reservation& reservation) {
  const auto own = provisioningRequestsOf(context, reservation);
  return std::ranges::all_of(reservation.nodeNames, [&](const std::string& name) {
    const auto& labels = context.snapshot.node(reservation.placement, name)->labels;
    return labels && std::ranges::any_of(own, [&](const RequestView* each) {
             return !each->resizeRequest.empty() &&
                    each->resizeRequest == valueOf(*labels, api::kResizeRequestLabel);
           });
  });
}

void prepareForCloud(ReconcileContext& context, api::Reservation& reservation) {
  constexpr std::size_t kSuffixLength = 6;
  auto pools = reservation.placement.pools();
  std::erase_if(pools, [&](const std::string& name) { return context.snapshot.pool(name) == nullptr; });
  if (pools.empty()) return;
  auto& request = context.status.capacityRequest;
  if (request && std::ranges::find_first_of(pools, request->placement.pools()) != pools.end()) {
    if (request->placement.chips == reservation.placement.chips &&
        std::ranges::is_permutation(request->placement.pools(), pools))
      reservation.provisioningRequest = request->provisioningRequest;
    request.reset();
  }
  const auto isAllAtOnce = [&](const std::string& name) {
    return context.snapshot.pool(name)->pool().traits.allAtOnce;
  };
  if (reservation.provisioningRequest.empty() && std::ranges::any_of(pools, isAllAtOnce)) {
    const std::string suffix = stableHash(formatMicroTime(context.now) + describe(reservation.placement));
    reservation.provisioningRequest =
        fmt::format("{}-{}", api::stemOf(context.job.meta), suffix.substr(0, kSuffixLength));
  }
  const planner::Pool& pool = context.snapshot.pool(pools.front())->pool();
  if (reservation.lengthSeconds || pool.endOfNewNode(context.now) == kNever) return;
  const planner::Candidate* candidate = context.rank().find(reservation.placement);
  if (const auto needed = lifeNeeded(context.scheduling, pool, reservation.placement,
                                     candidate != nullptr ? candidate->cautiousTime : std::nullopt))
    reservation.lengthSeconds = std::ceil(inSeconds(*needed)) + 1;
}

}  // namespace trimtab::core
