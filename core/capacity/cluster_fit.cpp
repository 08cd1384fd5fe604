#include "core/capacity/cluster_fit.h"

#include <fmt/core.h>

#include "base/text.h"
#include "core/planner/machine_choice.h"

namespace trimtab::core {
namespace {

std::optional<api::PoolProblem> problemOf(const PoolContext& context) {
  const api::PoolSpec& spec = context.resource.spec;
  const planner::CapacityTraits& traits = context.seen.snapshot->pool().traits;
  const bool isClass = !spec.computeClass.empty();
  if (context.seen.apiMissing) {
    const char* kind = traits.allAtOnce ? "ProvisioningRequests (autoscaling.x-k8s.io/v1)"
                       : isClass        ? "ComputeClasses (cloud.google.com/v1)"
                                        : "Karpenter's NodePools (karpenter.sh/v1)";
    return api::PoolProblem{
        "MissingCRD",
        fmt::format(
            "the cluster does not serve {}, or the operator may not list them; {}, and upgrade the chart",
            kind, traits.allAtOnce || isClass ? "use GKE 1.33.3 or later" : "install Karpenter")};
  }
  if (!traits.unpinned) return std::nullopt;
  const std::string source =
      isClass ? "ComputeClass " + spec.computeClass : "NodePool " + spec.karpenterPool();
  if (context.seen.source == nullptr)
    return api::PoolProblem{"SourceNotFound", fmt::format("{} does not exist; create it, or correct spec.{}",
                                                          source, isClass ? "computeClass" : "nodeSelector")};
  if (context.seen.source->unsupported.empty()) return std::nullopt;
  return api::PoolProblem{"SourceUnusable", fmt::format("{} cannot be used, because {}", source,
                                                        context.seen.source->unsupported)};
}

api::NodeTemplate templateOf(const api::NodePoolFacts& source, const api::PoolSpec& spec) {
  api::NodeTemplate nodes{.topology = source.topology, .zones = source.zones};
  nodes.machineType = planner::machineTypeOf(source, spec.machineType);
  // Neither a Karpenter NodePool nor a class that takes any matching reservation says whether one is paid
  // for.
  if (source.reserved) {
    nodes.capacity = api::Capacity::Reserved;
  } else if (!source.severalCapacities && (spec.capacity != api::Capacity::Reserved ||
                                           source.provisioning != api::Provisioning::Standard)) {
    nodes.capacity = api::capacityOf(source.provisioning);
  }
  if (source.maxRunDuration) nodes.maxRunSeconds = inSeconds(*source.maxRunDuration);
  return nodes;
}

bool isByAutopilot(const std::string& refusal) { return refusal.find("autogke-") != std::string::npos; }

std::string withCure(const std::string& refusal, const api::PoolSpec& spec) {
  constexpr std::size_t kMaxBytes = 300;
  const bool byAutopilot = isByAutopilot(refusal) && spec.computeClass.empty();
  return fmt::format("the cluster refuses the pool's placeholder pods; {}: {}",
                     byAutopilot ? "on Autopilot, set spec.computeClass in place of a node pool"
                                 : "change spec.nodeSelector, or the policy or quota that it names",
                     shorten(refusal, kMaxBytes));
}

}  // namespace

void followSource(api::PoolStatus& status, const PoolContext& context) {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  status.problem = problemOf(context);
  if (!snapshot.pool().traits.unpinned) status.nodeTemplate.reset();
  if (!snapshot.pool().traits.unpinned || status.problem) return;
  const api::NodeTemplate fresh = templateOf(*context.seen.source, context.resource.spec);
  const auto hardwareOf = [](const api::NodeTemplate& each) {
    return std::tie(each.machineType, each.topology, each.capacity);
  };
  // A pool has one machine and one price, so old and new nodes cannot be used side by side.
  if (status.nodeTemplate && hardwareOf(*status.nodeTemplate) != hardwareOf(fresh) &&
      !snapshot.nodes().empty()) {
    status.problem = {"SourceChanged",
                      "its ComputeClass or NodePool now gives another machine or capacity than its nodes "
                      "have, so no job starts until those nodes are gone; wait, or undo the edit"};
  } else {
    status.nodeTemplate = fresh;
  }
}

void checkAdmission(PoolDecision& decision, const PoolContext& context) {
  const auto& check = context.seen.check;
  const planner::Pool& pool = context.seen.snapshot->pool();
  if (!context.seen.mayCheck || !context.isActive() || !(pool.traits.autoscaled || pool.isGke()))
    return decision.record.refusal.clear();
  // A pool that makes no placeholders learns from one only whether its selector is allowed.
  const bool refused =
      check && (pool.traits.autoscaled ? !check->refusal.empty() : isByAutopilot(check->refusal));
  const bool current = check && check->generation == context.resource.meta.generation;
  if (current) decision.record.refusal = refused ? withCure(check->refusal, context.resource.spec) : "";
  if (!current || (refused && decision.reached(check->at + context.tuning.stockoutBackoff, context.now)))
    decision.actions.emplace_back(CheckPool{check ? check->at : Time{}});
}

}  // namespace trimtab::core
