#include "core/scheduler/flavors.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "core/planner/pod_fit.h"

namespace trimtab::core {
namespace {

using planner::Objection;
using planner::RejectReason;
using Amounts = std::map<std::string, double>;

constexpr double kRounding = 1e-6;

Amounts amountsOf(const api::TrainingJob& job, const api::Placement& placement, int times = 1) {
  const api::Requests requests = planner::demandOf(job, placement.accelerator).requests;
  Amounts amounts{{"cpu", requests.cpus * placement.nodes * times},
                  {"memory", requests.memoryBytes * placement.nodes * times}};
  amounts.emplace(api::resourceOf(placement.family()), placement.heldChips() * times);
  return amounts;
}

// Returns the first resource of which the flavor has too little, or an empty string.
std::string lacking(const FlavorView& flavor, const Amounts& needed, double FlavorView::Quota::* bound,
                    Amounts returned = {}) {
  for (const auto& [resource, amount] : needed) {
    const auto quota = flavor.quotas.find(resource);
    if (quota != flavor.quotas.end() && amount > 0 &&
        amount > quota->second.*bound + returned[resource] + kRounding)
      return resource;
  }
  return "";
}

bool tolerates(const SchedulingContext& context, const planner::Pool& pool, const FlavorView& flavor) {
  auto tolerations = pool.tolerations();
  std::ranges::copy(context.job.spec.needsOn(pool.accelerator).demand.tolerations,
                    std::back_inserter(tolerations));
  return std::ranges::all_of(flavor.taints, [&](const api::Taint& taint) {
    return std::ranges::any_of(tolerations,
                               [&](const api::Toleration& each) { return each.tolerates(taint); });
  });
}

bool describes(const FlavorView& flavor, const PoolSnapshot& pool) {
  return flavor.quotas.contains(api::resourceOf(pool.pool().family())) &&
         hasLabelsOf(pool.pool(), pool.nodes(), flavor.nodeLabels);
}

// Quota for one size says nothing about another.
bool isAdmittedTo(const api::JobStatus& status, const api::Placement& part) {
  const auto& reservation = status.reservation;
  return reservation && reservation->workload && reservation->workload->admitted &&
         reservation->placement.hasPart(part);
}

}  // namespace

bool hasLabelsOf(const planner::Pool& pool, std::span<const NodeView> nodes, const Labels& nodeLabels) {
  Labels known = pool.nodeLabels;
  if (pool.zones.size() == 1) known.emplace(api::kZoneLabel, pool.zones.front());
  if (pool.isGke() && !known.contains(api::kPreemptibleLabel))
    known.emplace(api::kProvisioningLabel, pool.isFlexStart()                ? "flex-start"
                                           : known.contains(api::kSpotLabel) ? "spot"
                                                                             : "standard");
  if (pool.isFlexStart()) known.emplace(api::kFlexStartLabel, "true");
  if (pool.spec.queuedProvisioning) known.emplace(api::kQueuedLabel, "true");
  return std::ranges::all_of(nodeLabels, [&](const auto& label) {
    const auto has = [&](const NodeView& node) { return node.labels && hasAll(*node.labels, {label}); };
    return hasAll(known, {label}) || (!nodes.empty() && std::ranges::all_of(nodes, has));
  });
}

// A flavor with few labels matches many pools, so the one that describes the pool best comes first.
const FlavorView* chooseFlavor(const SchedulingContext& context, const PoolSnapshot& pool,
                               const api::Placement& part, int slices) {
  const Amounts needed = amountsOf(context.job, part, slices);
  const auto merit = [&](const FlavorView& each) {
    return std::tuple(lacking(each, needed, &FlavorView::Quota::free).empty(),
                      lacking(each, needed, &FlavorView::Quota::most).empty(), each.nodeLabels.size());
  };
  const FlavorView* best = nullptr;
  for (const FlavorView& each : context.seen.in(part).kueue.flavors) {
    if (describes(each, pool) && tolerates(context, pool.pool(), each) &&
        (best == nullptr || merit(each) > merit(*best)))
      best = &each;
  }
  return best;
}

std::optional<Objection> kueueObjection(const SchedulingContext& context, const PoolSnapshot& pool,
                                        const api::Placement& part, int slices, const planner::Fit& fit) {
  const KueueView& kueue = context.seen.in(part).kueue;
  const api::JobStatus& status = context.job.status;
  if (kueue.queue.empty() || isAdmittedTo(status, part)) return std::nullopt;
  if (!kueue.problem.empty())
    return Objection{RejectReason::Unfit, aboutCluster(part.cluster, kueue.problem)};
  const char* chips = api::resourceOf(part.family());
  const FlavorView* flavor = chooseFlavor(context, pool, part, slices);
  if (flavor == nullptr) {
    const auto tainted =
        std::ranges::find_if(kueue.flavors, [&](const FlavorView& each) { return describes(each, pool); });
    if (tainted != kueue.flavors.end())
      return Objection{RejectReason::Unfit,
                       fmt::format("the pod does not tolerate the nodeTaints of Kueue's flavor {}; add the "
                                   "toleration to the flavor, the pool or spec.template",
                                   tainted->name)};
    return Objection{RejectReason::Unfit,
                     fmt::format("ClusterQueue {} has no flavor with quota for {} on this pool's nodes; "
                                 "\"trimtab doctor\" says what to change",
                                 kueue.clusterQueue, chips)};
  }
  const Amounts needed = amountsOf(context.job, part, slices);
  if (const std::string resource = lacking(*flavor, needed, &FlavorView::Quota::most); !resource.empty()) {
    return Objection{RejectReason::Unfit, fmt::format("it needs more {} than ClusterQueue {} may ever have "
                                                      "in flavor {}; raise the quota, or ask for less",
                                                      resource, kueue.clusterQueue, flavor->name)};
  }
  if (fit.rejectReason == RejectReason::Busy) return Objection{RejectReason::AwaitsKueue, fit.why};
  const std::string resource = lacking(*flavor, needed, &FlavorView::Quota::free);
  if (fit.rejectReason != RejectReason::None || resource.empty()) return std::nullopt;

  const api::Attempt* live = status.live();
  if (live != nullptr && live->workload && live->placement.cluster == part.cluster &&
      live->workload->flavor == flavor->name &&
      lacking(*flavor, needed, &FlavorView::Quota::free, amountsOf(context.job, live->placement)).empty())
    return Objection{
        RejectReason::AwaitsOwnQuota,
        fmt::format("Kueue's flavor {} has no quota for both this and the running attempt", flavor->name)};
  return Objection{RejectReason::AwaitsKueue,
                   fmt::format("Kueue's flavor {} has too little {} left", flavor->name, resource)};
}

Boxed<api::WorkloadRef> workloadFor(const SchedulingContext& context, const api::Placement& placement) {
  constexpr std::size_t kSuffixLength = 6;
  const KueueView& kueue = context.seen.in(placement).kueue;
  if (kueue.queue.empty()) return std::nullopt;
  const FlavorView* flavor = chooseFlavor(context, *context.snapshot.pool(placement.pool),
                                          placement.partIn(placement.pool), placement.slices());
  const planner::Candidate* candidate = context.rank().find(placement);
  const std::string suffix =
      stableHash(fmt::format("{} {}", formatMicroTime(context.now), describe(placement)));
  return api::WorkloadRef{
      .name = fmt::format("{}-{}", api::stemOf(context.job.meta), suffix.substr(0, kSuffixLength)),
      .queue = kueue.queue,
      .clusterQueue = kueue.clusterQueue,
      .flavor = flavor != nullptr ? flavor->name : "",
      .pending = candidate != nullptr && planner::awaitsKueue(candidate->rejectReason)};
}

}  // namespace trimtab::core
