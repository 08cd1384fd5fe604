#include "core/scheduler/quota.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "core/planner/pod_fit.h"

namespace trimtab::core {
namespace {

double useOf(const api::TrainingJob& job, const api::Placement& placement, const std::string& resource,
             const api::Attempt* madeFor = nullptr) {
  api::Requests requests = planner::demandOf(job, placement.accelerator).requests;
  if (madeFor != nullptr) requests = madeFor->requestsGiven(requests);

  if (resource == "pods" || resource == "count/pods") return placement.nodes;
  if (resource == "cpu" || resource == "requests.cpu") return placement.nodes * requests.cpus;
  if (resource == "memory" || resource == "requests.memory") return placement.nodes * requests.memoryBytes;
  for (const auto& [name, amount] : requests.others) {
    if (resource == name || resource == "requests." + name) return placement.nodes * amount;
  }
  return resource == std::string("requests.") + api::resourceOf(placement.family()) ? placement.heldChips()
                                                                                    : 0;
}

// A pod that has ended has given its quota back, and another job may have taken it since.
double presentUse(const api::TrainingJob& job, int podsAlive, const std::string& resource) {
  const api::Attempt* live = job.status.live();
  return live != nullptr ? useOf(job, live->placement, resource, live) * podsAlive / live->placement.nodes
                         : 0;
}

std::string amount(double value, const std::string& resource) {
  return resource.ends_with("memory") || resource.ends_with("storage")
             ? fmt::format("{:.4g}Gi", value / kGibibyte)
             : fmt::format("{:g}", value);
}

}  // namespace

double quotaPromisedTo(const api::TrainingJob& job, std::span<const api::Placement> inDoubt, int podsAlive,
                       const std::string& cluster, const std::string& resource) {
  const auto useHere = [&](const api::Placement& placement, const api::Attempt* madeFor = nullptr) {
    return placement.cluster == cluster ? useOf(job, placement, resource, madeFor) : 0;
  };
  const api::Attempt* live = job.status.live();
  double next = job.status.reservation ? useHere(job.status.reservation->placement) : 0;
  for (const api::Placement& placement : inDoubt) next = std::max(next, useHere(placement));
  const double starting = live != nullptr && !live->end ? useHere(live->placement, live) : 0;
  return std::max(0.0, std::max(next, starting) - presentUse(job, podsAlive, resource));
}

std::optional<planner::Objection> quotaObjection(const api::TrainingJob& job, int podsAlive,
                                                 const api::Placement& placement,
                                                 std::span<const QuotaLimit> limits) {
  constexpr double kRounding = 1e-6;
  for (const QuotaLimit& limit : limits) {
    const double needed = useOf(job, placement, limit.resource);
    const double left = std::max(0.0, limit.hard - limit.used + presentUse(job, podsAlive, limit.resource));
    if (needed <= left + kRounding) continue;
    const bool never = needed > limit.hard + kRounding;
    return planner::Objection{
        .reason = never ? planner::RejectReason::PodRefused : planner::RejectReason::OverQuota,
        .why = fmt::format(
            "it needs {} of {}, and ResourceQuota {} {}", amount(needed, limit.resource), limit.resource,
            limit.quota,
            never ? fmt::format("allows {}; raise it, or ask for less", amount(limit.hard, limit.resource))
                  : fmt::format("has {} left", amount(left, limit.resource)))};
  }
  return std::nullopt;
}

}  // namespace trimtab::core
