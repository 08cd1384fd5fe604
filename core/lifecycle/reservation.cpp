#include "core/lifecycle/reservation.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "core/scheduler/packing.h"

namespace trimtab::core {
namespace {

using planner::RejectReason;

// The pool gets this long to notice a timeout first, because it can say more about the cause.
constexpr Duration kPoolsHeadStart = 5s;

bool isChecking(const api::Reservation& reservation) {
  return stateOf(reservation) == ReservationState::Checking;
}

// The job's own pods use quota that its next ones will get, which rank() has allowed for.
bool refusedOnlyForOwnPods(const ReconcileContext& context, const PodCheck& check) {
  return context.status.live() != nullptr &&
         std::ranges::count(context.seen.quota, check.quota, &QuotaLimit::quota) > 0;
}

void takeDryRun(ReconcileContext& context, const api::Reservation& reservation) {
  const auto& check = context.seen.podCheck;
  if (!isChecking(reservation) || !check || check->reservedAt != reservation.since) return;
  if (check->refusal.empty()) {
    const auto injected = check->injected == api::Requests{} ? std::nullopt : std::optional(check->injected);
    if (std::exchange(context.status.injected, injected) != injected) context.rankAgain();
  } else if (!refusedOnlyForOwnPods(context, *check)) {
    // Quota comes free by itself, so that refusal is tried again sooner.
    context.avoidAsRefused(
        reservation.placement.pool,
        check->quota.empty() ? context.tuning.maxBackoff : context.tuning.stockoutBackoff,
        "the pod was refused; change spec.template or the namespace's policy: " + check->refusal);
  }
}

// If the nodes that came do not suit the pod, the job avoids the pool. It would otherwise buy such nodes
// again as soon as they had gone.
void avoidUnsuitedNodes(ReconcileContext& context, const api::Reservation& reservation) {
  const api::Demand demand =
      core::demandOf(context.job, reservation.placement.accelerator, context.seen.volumes);
  for (const std::string& pool : reservation.placement.pools()) {
    const PoolSnapshot* snapshot = context.snapshot.pool(pool);
    if (const auto objection = snapshot != nullptr && !isChecking(reservation) && !snapshot->nodes().empty()
                                   ? objectionTo(*snapshot, demand)
                                   : std::nullopt)
      context.avoid(pool,
                    kAvoidanceFactor * std::max(context.tuning.maxBackoff, context.now - reservation.since),
                    *objection, "NothingFits");
  }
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

std::optional<std::string> revocationReason(ReconcileContext& context, const api::Reservation& reservation) {
  const planner::Candidate* candidate = context.rank().find(reservation.placement);
  if (candidate == nullptr) return "the pool or the size is no longer on offer";

  const PoolSnapshot& pool = *context.snapshot.pool(reservation.placement.pool);
  const RejectReason reason = candidate->rejectReason;
  const bool ready = stateOf(reservation) == ReservationState::Ready;
  const bool reserving = inState<state::Reserving>(context.status);
  // Nodes go on booting while the cloud cannot be read.
  const bool blip = isTemporary(reason) && pool.supply().cloudDown && reserving;
  // A job that has been stopped for this reservation has already paid for it.
  const bool committed = reason == RejectReason::TooSlow && ready && !inState<state::Moving>(context.status);
  std::optional<std::string> why;
  if (reason > RejectReason::NotWorthIt && !blip && !committed) why = candidate->rejected;

  // The pool backs off at its timeout, which ends most waits. This ends one that the pool cannot see.
  const Duration timeout = pool.pool().spec.provisionTimeout;
  const bool timedOut = !why && !ready && context.reached(reservation.since + timeout + kPoolsHeadStart);
  if (timedOut)
    why = fmt::format("its nodes did not come within provisionTimeout ({})", formatDuration(timeout));

  // A job could otherwise go round pools that fail slowly for ever, as each is open again when the last has
  // failed.
  const Duration waited = context.now - reservation.since;
  const bool slowFailure = why && isTemporary(reason) && reserving && waited >= timeout / 2;
  if (timedOut || slowFailure) context.avoid(reservation.placement.pool, waited, *why);
  return why;
}

}  // namespace

void advanceReservation(ReconcileContext& context) {
  api::Reservation& reservation = *context.status.reservation;
  // A Ready reservation goes back to Provisioning if it loses a node.
  reservation.nodeNames =
      isChecking(reservation) ? std::vector<std::string>{} : grantedNodes(context, reservation.placement);
  takeDryRun(context, reservation);
  avoidUnsuitedNodes(context, reservation);

  if (const auto why = revocationReason(context, reservation)) {
    context.warn(
        "TargetDropped",
        fmt::format("Gave up on {}{}: {}", describe(reservation.placement),
                    context.status.live() != nullptr ? " and kept the current placement" : "", *why));
    context.status.reservation.reset();
    return;
  }

  const auto& check = context.seen.podCheck;
  if (isChecking(reservation) && check && check->reservedAt == reservation.since) {
    reservation.checked = true;
    // If admission adds to the pod's requests, the snapshot must learn that before its nodes can be trusted.
    if (!context.status.injected) reservation.nodeNames = grantedNodes(context, reservation.placement);
    context.setCondition(api::condition::kAdmitted, true, "Fits", "a pool can run the job");
  }
}

}  // namespace trimtab::core
