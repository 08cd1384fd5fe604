#include "core/lifecycle/reservation.h"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "core/lifecycle/bounded_loss.h"
#include "core/lifecycle/preemption.h"
#include "core/lifecycle/workloads.h"
#include "core/scheduler/packing.h"

namespace trimtab::core {
namespace {

using planner::RejectReason;

constexpr const char* kUnsuited = "NothingFits";
// The pool gets this long to notice a timeout first, because it can say more about the cause.
constexpr Duration kPoolsHeadStart = 5s;

// Nodes that come at the last moment still get this long to be held.
constexpr Duration kTimeToHold = 15s;

bool isChecking(const api::Reservation& reservation) {
  return stateOf(reservation) == ReservationState::Checking;
}

bool mayBuyNodes(const api::Reservation& reservation) {
  return stateOf(reservation) >= ReservationState::Provisioning;
}

// The job's own pods use quota that its next ones will get, which rank() has allowed for.
bool refusedOnlyForOwnPods(const ReconcileContext& context, const api::Placement& placement,
                           const PodCheck& check) {
  const api::Attempt* live = context.status.live();
  return live != nullptr && live->placement.cluster == placement.cluster &&
         std::ranges::count(context.seen.in(placement).quota, check.quota, &QuotaLimit::quota) > 0;
}

void awaitObject(ReconcileContext& context, const api::Placement& placement, const std::string& missing) {
  // Each look makes Events, so an old job looks less often.
  const Duration pause =
      std::max(context.tuning.stockoutBackoff,
               std::min((context.now - context.job.meta.created) / 10, context.tuning.maxBackoff));
  const auto& needed = context.spec.needsOn(placement.accelerator).configMaps;
  context.refuseWhere(
      placement.cluster,
      [&](const planner::Pool& pool) { return context.spec.needsOn(pool.accelerator).configMaps == needed; },
      {.message = missing, .reason = api::nameOf(api::Cause::CannotStart)}, pause);
}

std::string refusalIn(const PodCheck& check) {
  return "the pod was refused; create what it lacks, or change spec.template or the namespace's policy: " +
         check.refusal;
}

// Such nodes are bought without any attempt, so the count of fruitless attempts would never end the job.
void giveUpOnUnsuitedNodes(ReconcileContext& context, const std::string& why) {
  const int times = context.status.setbacks.unsuitedNodes;
  if (times < kMaxStrikes || context.status.live() != nullptr ||
      std::ranges::any_of(
          context.rank().candidates,
          [](const planner::Candidate& each) { return isAttainable(each.rejectReason); }))
    return;
  context.status.giveUpTime = context.now;
  context.finish(false, "NoProgress",
                 fmt::format("Gave up after new nodes proved unsuitable {} times: {}", times, why));
}

// Returns no nodes until every pool has granted its part.
std::vector<std::string> grantedNodes(const ReconcileContext& context, const api::Placement& placement) {
  std::vector<std::string> names;
  for (const std::string& pool : placement.pools()) {
    const PoolSnapshot* snapshot = context.snapshot.pool(pool);
    const auto part =
        snapshot != nullptr ? snapshot->grantedTo(context.job.meta.uid) : std::vector<std::string>{};
    if (part.empty()) return {};
    names.insert(names.end(), part.begin(), part.end());
    if (context.snapshot.node(placement, names.front())->zone !=
        context.snapshot.node(placement, names.back())->zone)
      return {};
  }
  return names;
}

// Whether its victims, or Kueue, are to remove this objection.
bool othersWillClear(const ReconcileContext& context, const api::Reservation& reservation,
                     RejectReason reason) {
  if (planner::awaitsKueue(reason)) return !inState<state::Moving>(context.status);
  return reservation.awaitsRoom &&
         (reason == RejectReason::Busy || (reason == RejectReason::Stockout && !reservation.victims.empty()));
}

// A job that gives up a reservation would otherwise displace the same jobs again as soon as they had come
// back.
void spareVictims(ReconcileContext& context, const api::Reservation& reservation, const std::string& why) {
  if (!reservation.hasDisplaced && reservation.victims.empty()) return;
  context.avoid(reservation.placement.pool,
                reservation.hasDisplaced ? context.tuning.maxBackoff : context.tuning.stockoutBackoff, why);
}

// A stockout can end at any moment, so the job keeps away only for as long as trying its other pools could
// take.
void limitAvoidance(ReconcileContext& context, const std::string& pool, Duration eachTry) {
  std::set<std::string_view> others;
  for (const planner::Candidate& each : context.rank().candidates) {
    if (isAttainable(each.rejectReason) && each.placement.pool != pool) others.insert(each.placement.pool);
  }
  Time& until = std::ranges::find(context.status.avoid, pool, &api::AvoidedPool::pool)->until;
  until =
      std::min(until, context.now + std::max(context.tuning.stockoutBackoff, eachTry * std::ssize(others)));
  context.decision.wakeBy(until);
}

std::string describeTimeout(const planner::Pool& pool, bool unheld) {
  const char* noHold =
      pool.traits.unpinned ? "got no placeholder to hold them" : "could not be tainted for the move";
  return fmt::format("its nodes {} within provisionTimeout ({})", unheld ? noHold : "did not come",
                     formatDuration(pool.nodeTimeout()));
}

std::optional<std::string> revocationReason(ReconcileContext& context, api::Reservation& reservation) {
  if (const ClusterLink& link = context.seen.in(reservation.placement).link; !link.usable())
    return link.describe(reservation.placement.cluster);
  if (auto why = followWorkloads(context, reservation)) return why;
  const planner::Candidate* candidate = context.rank().find(reservation.placement);
  if (candidate == nullptr || candidate->placement.cluster != reservation.placement.cluster)
    return "the pool or the size is no longer on offer";

  const PoolSnapshot& pool = *context.snapshot.pool(reservation.placement.pool);
  const RejectReason reason = candidate->rejectReason;
  const bool ready = stateOf(reservation) == ReservationState::Ready;
  const bool reserving = inState<state::Reserving>(context.status);
  // Nodes go on booting while the cloud cannot be read.
  const bool blip = isTemporary(reason) && pool.supply().cloudDown && reserving;
  // A job that has been stopped for this reservation has already paid for it.
  const bool committed = reason == RejectReason::TooSlow && ready && !inState<state::Moving>(context.status);
  const bool expected = othersWillClear(context, reservation, reason);
  std::optional<std::string> why;
  if (reason > RejectReason::NotWorthIt && !blip && !committed && !expected) why = candidate->rejected;
  if (!why && reservation.awaitsRoom) why = awaitRoom(context, reservation);
  if (!isChecking(reservation) && (reservation.awaitsRoom || !mayBuyNodes(reservation))) {
    if (why) spareVictims(context, reservation, *why);
    return why;
  }

  // The pool backs off at its timeout, which ends most waits. This ends one that the pool cannot see.
  const Duration timeout = pool.pool().nodeTimeout();
  // A move waits for its nodes to be held too, and pays for both placements meanwhile.
  const bool unheld =
      ready && inState<state::Moving>(context.status) && !context.scheduling.reservationIsHeld();
  const bool timedOut =
      !why && (!ready || unheld) &&
      context.reached(reservation.since + timeout + (unheld ? kTimeToHold : kPoolsHeadStart));
  if (timedOut) why = describeTimeout(pool.pool(), unheld);

  // A job could otherwise go round pools that fail slowly for ever, as each is open again when the last has
  // failed.
  const Duration waited = context.now - reservation.since;
  const bool slowFailure =
      why && isTemporary(reason) && reason != RejectReason::AwaitsCloud && reserving && waited >= timeout / 2;
  if (timedOut || slowFailure) {
    context.avoid(reservation.placement.pool, waited, *why);
    if (reason == RejectReason::Stockout) limitAvoidance(context, reservation.placement.pool, waited);
  } else if (why) {
    spareVictims(context, reservation, *why);
  }
  return why;
}

}  // namespace

void takeDryRun(ReconcileContext& context, const api::Reservation& reservation,
                const Boxed<PodCheck>& check) {
  if (mayBuyNodes(reservation) || !check || check->reservedAt != reservation.since) return;
  const api::Placement& placement = reservation.placement;
  if (!check->missing.empty()) {
    awaitObject(context, placement, check->missing);
  } else if (check->refusal.empty()) {
    const auto injected = check->injected == api::Requests{} ? std::nullopt : Boxed(check->injected);
    if (std::exchange(context.status.injected, injected) != injected) context.rankAgain();
  } else if (check->quota.empty()) {
    context.refuseWhere(
        placement.cluster, [&](const planner::Pool& pool) { return pool.name == placement.pool; },
        {.message = refusalIn(*check)}, context.tuning.maxBackoff);
  } else if (!refusedOnlyForOwnPods(context, placement, *check)) {
    awaitQuota(context, placement, context.tuning.stockoutBackoff, refusalIn(*check));
  }
}

bool avoidUnsuitedNodes(ReconcileContext& context, const api::Reservation& reservation) {
  if (!mayBuyNodes(reservation)) return false;
  const api::Demand demand = context.scheduling.demandOf(reservation.placement);
  bool unsuited = false;
  for (const std::string& pool : reservation.placement.pools()) {
    const PoolSnapshot* snapshot = context.snapshot.pool(pool);
    const auto objection =
        snapshot != nullptr && !snapshot->nodes().empty() ? objectionTo(*snapshot, demand) : std::nullopt;
    if (!objection) continue;
    unsuited = true;
    context.avoid(pool,
                  kAvoidanceFactor * std::max(context.tuning.maxBackoff, context.now - reservation.since),
                  *objection, kUnsuited);
  }
  context.status.setbacks.unsuitedNodes += unsuited ? 1 : 0;
  return unsuited;
}

void advanceReservation(ReconcileContext& context) {
  api::Reservation& reservation = *context.status.reservation;
  // A Ready reservation goes back to Provisioning if it loses a node.
  reservation.nodeNames =
      mayBuyNodes(reservation) ? grantedNodes(context, reservation.placement) : std::vector<std::string>{};
  takeDryRun(context, reservation, context.seen.podCheck);
  const bool unsuited = avoidUnsuitedNodes(context, reservation);

  if (const auto why = revocationReason(context, reservation)) {
    context.warn("TargetDropped", fmt::format("Giving up on {}: {}", describe(reservation.placement), *why));
    const auto queuedSince = reservation.queuedSince;
    context.status.reservation.reset();
    if (queuedSince && inState<state::Queued>(context.status))
      context.status.queued = api::Queued{.since = *queuedSince};
    context.rankAgain();
    if (unsuited) giveUpOnUnsuitedNodes(context, *why);
    return;
  }

  const auto& check = context.seen.podCheck;
  if (isChecking(reservation) && check && check->reservedAt == reservation.since) {
    reservation.checked = true;
    // If admission adds to the pod's requests, the snapshot must learn that before its nodes can be trusted.
    if (!context.status.injected && mayBuyNodes(reservation) && !reservation.awaitsRoom)
      reservation.nodeNames = grantedNodes(context, reservation.placement);
    context.setCondition(api::condition::kAdmitted, true, "Fits", "a pool can run the job");
  }
}

}  // namespace trimtab::core
