#include "core/scheduler/allocation.h"

#include <algorithm>
#include <ranges>

#include "core/planner/moves.h"
#include "core/planner/pod_fit.h"
#include "core/state/grace_period.h"
#include "core/state/job_state.h"

namespace trimtab::core {

api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator, const Volumes& volumes) {
  api::Demand demand = planner::demandOf(job, accelerator);
  for (const std::string& claim : job.spec.needsOn(accelerator).claims) {
    if (volumes.contains(claim) && volumes.at(claim).nodes)
      demand.nodeRules.push_back(*volumes.at(claim).nodes);
  }
  for (const api::RefusedNode& node : job.status.refusedNodes) demand.refusedNodes.push_back(node.name);
  return demand;
}

namespace {

using Stage = Allocation::Stage;

constexpr auto kValue = [](const SharedAllocation& each) -> const Allocation& { return *each; };

// Every change wakes the jobs that wait, so an ETA is rounded to a small share of the attempt's length.
std::optional<Time> roundedEta(const api::JobStatus& status, Time start) {
  constexpr int kShare = 32;
  constexpr Duration kCoarsest = 512s;
  if (!status.progress.eta) return std::nullopt;
  Duration unit = 1s;
  while (unit < kCoarsest && 2 * unit * kShare <= *status.progress.eta - start) unit *= 2;
  return *status.progress.eta - status.progress.eta->time_since_epoch() % unit;
}

Allocation placeInQueue(const api::Queued& queued) {
  Allocation place{
      .placement = queued.placement.value_or(api::Placement{.pool = queued.pool, .chips = queued.chips}),
      .since = queued.since,
      .stage = Stage::Queued,
      .turn = queued.turn.value_or(queued.since),
      .patient = queued.patient || !queued.placement};
  if (queued.lengthSeconds) place.length = fromSeconds(*queued.lengthSeconds);
  if (!queued.nominatedNodes.empty())
    place.claim = Claim{queued.nominatedNodes, queued.backfillUntil.value_or(Time{}), queued.overdue};
  return place;
}

Allocation attemptOf(const api::TrainingJob& job, const api::Attempt& live) {
  const Duration restart =
      planner::startupOf(job, {}) + (job.spec.checkpoint ? job.spec.checkpoint->saveTime : 0s);
  Allocation attempt{
      .placement = live.placement,
      .nodeNames = live.nodeNames,
      .since = live.startTime,
      .stage = live.runningTime ? Stage::Running : Stage::Starting,
      .movable =
          planner::isMovable(job) && live.placement.nodes == 1 && live.profiled && !job.status.deadlineAtRisk,
      .eta = roundedEta(job.status, live.startTime),
      .tenure = {.preemptible = planner::isMovable(job) && !live.workload,
                 .protectedUntil = live.protectedUntil.value_or(Time{}),
                 .deadline = job.deadline().value_or(kNever),
                 .restartCost = live.placement.hourly * std::chrono::ceil<std::chrono::minutes>(restart)}};
  attempt.attempt = live.number;
  attempt.provisioningRequest = live.provisioningRequest;
  if (live.stopTime) attempt.tenure.leaveBy = *live.stopTime + gracePeriod(job.spec, live) + kStopTimeout;
  return attempt;
}

Allocation reservationOf(const api::JobStatus& status, const api::Reservation& reservation) {
  Allocation reserved{
      .placement = reservation.placement,
      .nodeNames = reservation.nodeNames,
      .since = reservation.since,
      .stage = stateOf(reservation) < ReservationState::Provisioning ? Stage::Checking : Stage::Reserved,
      .eta = roundedEta(status, reservation.since),
      .unpinned = reservation.workload && reservation.workload->topologyAware,
      .isMove = status.live() != nullptr,
      .provisioningRequest = reservation.provisioningRequest};
  if (reservation.lengthSeconds)
    reserved.needsNodesUntil = reservation.since + fromSeconds(*reservation.lengthSeconds);
  const api::Attempt* live = status.live();
  if (live != nullptr && !live->nodeNames.empty() && reservation.purpose == api::MovePurpose::Consolidation)
    reserved.vacates = live->nodeNames.front();
  if (!reservation.victims.empty() || !reservation.nominatedNodes.empty())
    reserved.claim =
        Claim{.nodeNames = reservation.nominatedNodes, .bindsEquals = true, .victims = reservation.victims};
  return reserved;
}

Allocation capacityRequestOf(const api::JobStatus& status) {
  Allocation request = reservationOf(status, *status.capacityRequest);
  request.standing = true;
  request.eta.reset();
  return request;
}

}  // namespace

std::vector<Allocation> allocationsOf(const api::TrainingJob& job, int priority, const VolumesIn& volumesIn) {
  std::vector<Allocation> allocations;
  const auto add = [&](Allocation whole, const api::Attempt& madeFor = {}) {
    whole.jobUid = job.meta.uid;
    whole.job = {job.meta.ns, job.meta.name};
    whole.priority = priority;
    whole.slices = whole.placement.slices();
    whole.demand = core::demandOf(job, whole.placement.accelerator,
                                  volumesIn ? volumesIn(whole.placement.cluster) : Volumes{});
    whole.demand.requests = madeFor.requestsGiven(whole.demand.requests);
    if (whole.slices == 1) return allocations.push_back(std::move(whole));
    for (const std::string& pool : whole.placement.pools())
      allocations.emplace_back(whole).placement = whole.placement.partIn(pool);
  };
  const api::JobStatus& status = job.status;
  if (status.queued) add(placeInQueue(*status.queued));
  if (const api::Attempt* live = status.live()) add(attemptOf(job, *live), *live);
  if (status.capacityRequest) add(capacityRequestOf(status));
  if (status.reservation && !(status.reservation->workload && status.reservation->workload->pending))
    add(reservationOf(status, *status.reservation));
  return allocations;
}

SharedAllocations share(std::vector<Allocation> allocations) {
  SharedAllocations shared;
  shared.reserve(allocations.size());
  for (Allocation& each : allocations) shared.push_back(std::make_shared<const Allocation>(std::move(each)));
  return shared;
}

bool areSame(const SharedAllocations& shared, const std::vector<Allocation>& allocations) {
  return std::ranges::equal(shared, allocations, {}, kValue);
}

bool onlyFirmsUp(const SharedAllocations& before, const std::vector<Allocation>& after) {
  const auto quiet = [](const Allocation& each) {
    return (each.stage == Allocation::Stage::Checking && !each.claim) || each.isAttempt();
  };
  const auto keeps = [](const Allocation& old, const Allocation& next) {
    return old.stage <= next.stage && old.placement.sameAs(next.placement) &&
           (old.nodeNames.empty() || (old.nodeNames == next.nodeNames && old.since == next.since));
  };
  return std::ranges::all_of(before, quiet, kValue) && std::ranges::all_of(after, quiet) &&
         before.size() <= after.size() &&
         std::ranges::equal(before, after | std::views::take(before.size()), keeps, kValue);
}

}  // namespace trimtab::core
