#include "core/scheduler/admission.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/planner/fit.h"
#include "core/scheduler/flavors.h"
#include "core/scheduler/maintenance_policy.h"
#include "core/scheduler/packing.h"
#include "core/scheduler/quota.h"
#include "core/scheduler/shared_budgets.h"
#include "core/state/causes.h"
#include "core/state/grace_period.h"
#include "core/state/job_state.h"

namespace trimtab::core {
namespace {

using planner::Objection;
using planner::RejectReason;

struct Proposed {
  const SchedulingContext& context;
  const api::TrainingJob& job;
  const PoolSnapshot& pool;
  const api::Placement& placement;
};

int slicesOf(const api::TrainingJob& job, const api::Placement& part) {
  return part.family() == api::Family::Tpu && job.spec.tpu ? job.spec.tpu->slices : 1;
}

std::optional<Objection> checkCluster(const Proposed& proposed) {
  const std::string& name = proposed.placement.cluster;
  const ClusterView& cluster = proposed.context.seen.in(name);
  if (cluster.link.usable() && cluster.hasNamespace) return std::nullopt;
  return Objection{cluster.link.usable() ? RejectReason::Unfit : RejectReason::Paused,
                   cluster.problemFor(proposed.job.meta.ns).describe(name)};
}

std::optional<Objection> checkNamespace(const Proposed& proposed) {
  if (proposed.pool.pool().spec.namespaceSelector.matches(proposed.context.seen.namespaceLabels))
    return std::nullopt;
  return Objection{RejectReason::Unfit,
                   "the pool's namespaceSelector does not admit namespace " + proposed.job.meta.ns};
}

std::optional<Objection> checkVolumes(const Proposed& proposed) {
  const Volumes& volumes = proposed.context.seen.in(proposed.placement).volumes;
  const int nodes = proposed.placement.nodes;
  for (const std::string& claim : proposed.job.spec.needsOn(proposed.placement.accelerator).claims) {
    if (!volumes.contains(claim)) continue;
    if (volumes.at(claim).missing)
      return Objection{
          RejectReason::Unfit,
          aboutCluster(proposed.placement.cluster,
                       fmt::format("PersistentVolumeClaim {} does not exist; create it", claim))};
    if (volumes.at(claim).oneNode && nodes > 1) {
      return Objection{RejectReason::Unfit, fmt::format("it needs {} nodes, and PersistentVolumeClaim {} "
                                                        "mounts on only one; use ReadWriteMany or a bucket",
                                                        nodes, claim)};
    }
    if (volumes.at(claim).neverBinds) {
      return Objection{
          RejectReason::Unfit,
          fmt::format("PersistentVolumeClaim {} is ReadWriteMany, and its StorageClass makes disks "
                      "that only one node can write; use a Filestore class or a bucket",
                      claim)};
    }
    if (volumes.at(claim).persistentDisk && proposed.pool.pool().hyperdiskOnly) {
      return Objection{
          RejectReason::Unfit,
          fmt::format("PersistentVolumeClaim {} is a Persistent Disk, which a {} cannot attach; use "
                      "a Hyperdisk class or a bucket",
                      claim, proposed.pool.pool().spec.machineType)};
    }
    if (volumes.at(claim).awaitsBinding()) {
      return Objection{RejectReason::Unfit,
                       fmt::format("PersistentVolumeClaim {0} is not bound, and the job starts once it is; "
                                   "\"kubectl describe pvc {0}\" shows why",
                                   claim)};
    }
  }
  return std::nullopt;
}

// The job would otherwise buy node after node, and have to leave each as it came.
std::optional<Objection> checkLifetime(const Proposed& proposed) {
  constexpr double kMargin = 1.4;
  const auto& [context, job, pool, placement] = proposed;
  const auto limit = pool.pool().runLimit;
  if (!limit || !job.spec.checkpoint) return std::nullopt;
  const Duration needed =
      fromSeconds(kMargin * inSeconds(timeToLeave(context, placement))) + context.tuning.assumptions.boot;
  if (*limit >= needed) return std::nullopt;
  return Objection{
      RejectReason::Unfit,
      fmt::format("its nodes run for only {}, and the job needs {} to start, train and save; raise the "
                  "pool's maxRunDuration",
                  formatDuration(*limit), formatDuration(needed))};
}

// A move also pays for both placements while the old attempt stops.
Money minSpend(const Proposed& proposed) {
  const auto& [context, job, pool, placement] = proposed;
  const api::Attempt* live = job.status.live();
  return placement.hourly *
             shortestAttempt(job.spec, placement, planner::startupOf(job, context.tuning.assumptions)) +
         (live != nullptr ? (live->placement.hourly + placement.hourly) * timeToStop(job.spec, *live)
                          : Money{});
}

// A shared budget does not stop a job that has no checkpoint, so it must have room for all of it.
std::optional<Objection> checkSharedBudgets(const Proposed& proposed, std::optional<Duration> length) {
  const auto& [context, job, pool, placement] = proposed;
  if (context.seen.budgets.empty()) return std::nullopt;
  const Money whole = job.spec.checkpoint ? Money{} : placement.hourly * length.value_or(0s);
  return budgetObjection(job, context.seen.budgets, placement.hourly, std::max(minSpend(proposed), whole));
}

std::optional<Objection> checkBudget(const Proposed& proposed) {
  const auto& [context, job, pool, placement] = proposed;
  const auto budget = job.spec.goal.budget;
  if (!budget) return std::nullopt;
  const Money needed = minSpend(proposed);
  const Money spent = job.status.cost.meter.at(context.now);
  if (spent + needed <= *budget) return std::nullopt;
  return Objection{
      RejectReason::OverBudget,
      fmt::format("{} of spec.goal.budgetUSD {} is spent, and starting on {} needs {}; raise it to go on",
                  formatMoney(spent), formatMoney(*budget), describe(placement), formatMoney(needed))};
}

std::optional<Objection> checkAvoided(const Proposed& proposed) {
  const auto& avoid = proposed.job.status.avoid;
  const auto entry = std::ranges::find(avoid, proposed.placement.pool, &api::AvoidedPool::pool);
  if (entry == avoid.end() || proposed.context.now >= entry->until) return std::nullopt;
  return Objection{entry->refused ? RejectReason::PodRefused : RejectReason::Avoided, entry->message};
}

// Whether the job's last attempt got nowhere for a cause that lies in the job. A trainer that has trained
// before may have crashed by chance.
bool failedByItself(const api::JobStatus& status) {
  if (status.setbacks.fruitless == 0 || status.attempts.empty() || status.live() != nullptr) return false;
  const api::Attempt& last = status.attempts.back();
  const auto consequence = consequenceOf(last);
  const bool byChance =
      last.cause == api::Cause::Crashed && (last.startStep > 0 || status.cost.split.useful > Money{});
  return consequence && !byChance &&
         (consequence->remedy == Remedy::AwaitFix || consequence->remedy == Remedy::UseRetry);
}

// A job with no checkpoint may have become too long for the pool, as when spot has proved to be short-lived.
bool hasOutgrown(const SchedulingContext& context, const api::Placement& placement) {
  if (context.job.spec.checkpoint) return false;
  std::vector<planner::Offering> offerings;
  for (const auto& [name, each] : context.snapshot.pools())
    offerings.push_back(planner::emptyPoolOffering(each.pool(), each.supply().history));
  const planner::Ranking ranking =
      planner::rank(context.job, offerings, context.tuning.assumptions, context.now);
  const planner::Candidate* tried = ranking.find(placement);
  return tried != nullptr && tried->rejectReason == RejectReason::Unfit;
}

bool isStillAnOption(const SchedulingContext& context, const PoolSnapshot& pool,
                     const api::Placement& placement) {
  const Time end = pool.pool().spec.reservation.endTime.value_or(kNever);
  return !pool.pool().isClosed() && context.now + context.tuning.maintenanceLead < end &&
         !checkCluster({context, context.job, pool, placement}) &&
         !checkNamespace({context, context.job, pool, placement}) &&
         (placement.slices() > 1 || planner::checkFit(context.job, pool.pool(), placement.chips)) &&
         !objectionTo(pool, context.demandOf(placement)) && !hasOutgrown(context, placement);
}

// A cause that lies in the job would only cost more in a dearer pool, unless that has another image. The rule
// lapses if no attempt could start for two days, because the owner may have mended the cause long ago.
std::optional<Objection> checkCeiling(const Proposed& proposed) {
  constexpr Duration kCeilingLasts = 48h;
  const auto& [context, job, pool, placement] = proposed;
  if (!failedByItself(job.status)) return std::nullopt;
  const api::Attempt& last = job.status.attempts.back();
  const PoolSnapshot* tried = context.snapshot.pool(last.placement.pool);
  // Secrets, and the right to pull an image, differ between clusters.
  const bool mayDiffer =
      placement.cluster != last.placement.cluster && consequenceOf(last)->remedy == Remedy::AwaitFix;
  if (context.now >= *last.endTime + kCeilingLasts || tried == nullptr || !tried->pool().price || mayDiffer ||
      job.spec.needsOn(placement.accelerator).images != job.spec.needsOn(last.placement.accelerator).images)
    return std::nullopt;
  const HourlyRate ceiling = tried->pool().rateFor(last.placement.partIn(last.placement.pool).heldChips());
  if (pool.pool().rateFor(placement.heldChips()) <= ceiling ||
      !isStillAnOption(context, *tried, last.placement))
    return std::nullopt;
  return Objection{
      RejectReason::Avoided,
      fmt::format("attempt {} failed for a cause in the job itself, so nothing dearer than {} is tried",
                  last.number, formatRate(ceiling))};
}

bool isPartOf(const api::Placement& part, const Boxed<api::Reservation>& reservation) {
  return reservation && reservation->placement.hasPart(part);
}

// A reservation that has passed its dry run keeps its quota. Until then it is checked again, because if the
// reply to its write was lost, another job may have been promised the same quota meanwhile.
std::optional<Objection> checkQuota(const Proposed& proposed) {
  const auto& [context, job, pool, placement] = proposed;
  const std::vector<QuotaLimit>& quota = context.seen.in(placement).quota;
  if (quota.empty()) return std::nullopt;
  const auto& reservation = job.status.reservation;
  if (isPartOf(placement, reservation) && stateOf(*reservation) != ReservationState::Checking)
    return std::nullopt;
  api::Placement gang = placement;
  const int slices = slicesOf(job, placement);
  gang.chips *= slices;
  gang.nodes *= slices;
  const api::Attempt* live = job.status.live();
  const auto podsAlive = std::ranges::count_if(context.seen.pods, [&](const PodView& pod) {
    return live != nullptr && pod.attempt == live->number && !pod.ended && pod.cluster == placement.cluster;
  });
  return quotaObjection(job, static_cast<int>(podsAlive), gang, quota);
}

// While the cloud is unreachable, the nodes that a move frees could not be removed, so it would save nothing.
std::optional<Objection> checkCloud(const Proposed& proposed) {
  if (!proposed.pool.supply().cloudDown || proposed.job.status.live() == nullptr) return std::nullopt;
  return Objection{RejectReason::CloudUnreachable, proposed.pool.supply().shortage};
}

// A job in Kueue's queue has a reservation wait for such nodes, because quota must come before them.
std::optional<Objection> queueObjection(const Proposed& proposed, const planner::Fit& fit) {
  if (fit.rejectReason != RejectReason::None || !fit.lacksNodes || !proposed.pool.supply().queues ||
      !proposed.context.seen.in(proposed.placement).kueue.queue.empty())
    return std::nullopt;
  const auto& request = proposed.job.status.capacityRequest;
  if (request && request->deliveryTime && isPartOf(proposed.placement, request)) {
    const Time limit =
        std::chrono::floor<std::chrono::seconds>(*request->deliveryTime + proposed.pool.pool().nodeTimeout());
    return Objection{RejectReason::AwaitsCloud,
                     "only some of its nodes have come out of Google's queue; the pool pays for those until "
                     "the rest come, or until " +
                         formatTime(limit)};
  }
  return Objection{RejectReason::AwaitsCloud, "its nodes must wait in Google's queue"};
}

constexpr std::array kChecks{checkNamespace, checkCluster, checkVolumes, checkLifetime, checkBudget,
                             checkAvoided,   checkCeiling, checkQuota,   checkCloud};

}  // namespace

std::optional<Duration> lifeNeeded(const SchedulingContext& context, const planner::Pool& pool,
                                   const api::Placement& placement, std::optional<Duration> length) {
  if (pool.endOfNewNode(context.now) == kNever) return std::nullopt;
  return context.job.spec.checkpoint ? timeToLeave(context, placement) : length;
}

planner::Fit admit(const SchedulingContext& context, const PoolSnapshot& pool,
                   const api::Placement& placement, std::optional<Duration> length) {
  const api::Demand demand = context.demandOf(placement);
  Request request = context.requestFor(placement, demand, length);
  if (const auto needed = lifeNeeded(context, pool.pool(), placement, length))
    request.needsNodesUntil = context.now + *needed + 2s;
  planner::Fit fit = fitIn(pool, request);
  if (fit.rejectReason == RejectReason::Unfit) return fit;
  const Proposed proposed{context, context.job, pool, placement};
  const auto refused = [&](Objection objection) {
    fit.rejectReason = objection.reason;
    fit.why = std::move(objection.why);
    return fit;
  };
  for (const auto check : kChecks) {
    if (auto objection = check(proposed)) return refused(std::move(*objection));
  }
  if (auto objection = checkSharedBudgets(proposed, length)) return refused(std::move(*objection));
  if (auto objection = kueueObjection(context, pool, placement, slicesOf(context.job, placement), fit))
    return refused(std::move(*objection));
  if (auto objection = queueObjection(proposed, fit)) return refused(std::move(*objection));
  if (fit.rejectReason == RejectReason::None && context.job.deadline() && length) {
    constexpr Duration kMaxBacklog = 24h * 365;
    // It would come back at the last moment, behind every job whose own comes sooner.
    Request later = request;
    later.turn = *context.job.deadline() - *length;
    // A job is never behind its own place in the queue.
    if (const auto& own = context.job.status.queued;
        own && own->turn && own->placement && own->placement->uses(placement.pool))
      later.turn = std::min(*later.turn, *own->turn);
    const Time served = pool.firstFreeChip(pool.queue().countAhead(later), context.now);
    fit.backlog = std::min(served, context.now + kMaxBacklog) - context.now;
  }
  return fit;
}

}  // namespace trimtab::core
