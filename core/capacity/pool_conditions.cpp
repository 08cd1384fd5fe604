#include "core/capacity/pool_conditions.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/names.h"
#include "base/text.h"
#include "core/capacity/backoff.h"
#include "core/capacity/dead_nodes.h"
#include "core/capacity/providers.h"

namespace trimtab::core {
namespace {

void setReady(PoolDecision& decision, const PoolContext& context) {
  const auto& [resource, seen, tuning, now] = context;
  const planner::Pool& pool = seen.snapshot->pool();
  auto trouble = supplyTrouble(pool, decision.record, seen.cloud, tuning, now);
  if (pool.spec.paused) trouble = {"Paused", "spec.paused is set"};
  if (!pool.price) trouble = {"NoPrice", pool.price.error().message};
  if (!pool.problem.empty()) trouble = {pool.overlaps.empty() ? "InvalidSpec" : "Overlapping", pool.problem};
  if (const auto& problem = decision.record.problem; problem && resource.errors.empty())
    trouble = {problem->reason, problem->message};

  if (pool.deleting) {
    trouble = {
        "Deleting",
        pool.spec.paused
            ? "the pool is deleted once its nodes are gone, and a paused pool removes none; unset spec.paused"
            : "the pool is deleted once its nodes are gone. A job with no checkpoint, or anyone else's pod, "
              "keeps its node until it ends"};
  }
  if (!seen.link.usable()) {
    const bool held = pool.deleting && resource.meta.hasFinalizer(api::kNodesFinalizer);
    trouble = {seen.link.reason, seen.link.describe(pool.spec.cluster) +
                                     (held ? ". If the cluster is gone for good, delete its VMs yourself, "
                                             "and remove this pool's finalizer"
                                           : "")};
  }

  const auto [reason, message] = trouble.value_or(Trouble{"Ready", "the pool can take jobs"});
  const bool changed = api::setCondition(decision.record.conditions,
                                         {"Ready", !trouble, reason, message, now, resource.meta.generation});
  if (changed && trouble && reason != "BackingOff")
    decision.events.push_back({!pool.isClosed(), reason, "Adding no nodes: " + message});
}

// A condition that is there only while it holds.
void flag(PoolDecision& decision, const api::AcceleratorPool& resource, const char* type,
          const std::string& message, Time now) {
  if (message.empty()) return api::removeCondition(decision.record.conditions, type);
  if (api::setCondition(decision.record.conditions,
                        {type, true, type, message, now, resource.meta.generation}))
    decision.events.push_back({true, type, "Check this pool: " + message});
}

void flagMistakes(PoolDecision& decision, const api::AcceleratorPool& resource, const planner::Pool& pool,
                  Time now) {
  flag(decision, resource, "Overlapping",
       pool.overlaps.empty() ? ""
                             : fmt::format("AcceleratorPool {} may select the same nodes, so only the older "
                                           "is used; delete one, or change spec.nodeSelector",
                                           pool.overlaps),
       now);
  flag(decision, resource, "MachineTypeDiffers",
       resource.spec.machineType.empty() || pool.spec.machineType == resource.spec.machineType
           ? ""
           : fmt::format("its ComputeClass or NodePool gives {}, so it is priced and used as that; correct "
                         "spec.machineType",
                         pool.spec.machineType),
       now);
  flag(decision, resource, "CapacityDiffers",
       pool.spec.capacity == resource.spec.capacity
           ? ""
           : fmt::format("its nodes are {0}, so it is priced and used as such; set spec.capacity to {0}",
                         api::nameOf(pool.spec.capacity)),
       now);
}

std::string describeDeadNodes(const api::PoolStatus& status, const PoolContext& context) {
  const planner::Pool& pool = context.seen.snapshot->pool();
  const auto dead = deadNodesOf(status, pool.spec, context.now);
  if (dead.empty()) return "";
  std::string cure =
      "Trimtab deletes such VMs one by one, unless the pool is paused or the node has scale-down-disabled";
  if (isInOutage(status)) {
    cure =
        "So many nodes are down that the network is the likelier cause, so Trimtab deletes none. Check it, "
        "and delete any VM that is dead";
  } else if (!pool.traits.resizesNodePool) {
    cure = "Trimtab does not resize this pool, so repair or delete the VMs yourself";
  }
  return fmt::format("{} not been Ready for {} and {} billed, beginning with {}. {}",
                     dead.size() == 1 ? "1 node has" : fmt::format("{} nodes have", dead.size()),
                     formatDuration(pool.spec.provisionTimeout), dead.size() == 1 ? "is" : "are",
                     dead.front(), cure);
}

// Describes what an uninstall would leave behind now, or returns empty.
std::string leftToDrain(const PoolContext& context) {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  if (!context.seen.link.usable()) return context.seen.link.describe(snapshot.pool().spec.cluster);
  if (snapshot.attempts() > 0)
    return counted(snapshot.attempts(), "job") + " must still save, or finish for want of a checkpoint";
  if (context.seen.unsettledPods > 0 || !context.seen.placeholders.empty()) return "pods are still ending";
  if (context.seen.dependents > 0) return "what its jobs left in the member cluster is being deleted";
  for (const NodeView& node : snapshot.nodes()) {
    if (node.hasHoldMarks() || node.retiring) return fmt::format("node {} is still being let go", node.name);
  }
  std::string left = providerFor(context.resource.spec).leftToDrain(context);
  if (left.empty() && context.resource.meta.hasFinalizer(api::kNodesFinalizer))
    return "the pool's finalizer is being removed";
  return left;
}

void setDrained(PoolDecision& decision, const PoolContext& context) {
  if (!context.tuning.draining) return api::removeCondition(decision.record.conditions, "Drained");
  const std::string left = leftToDrain(context);
  api::setCondition(
      decision.record.conditions,
      {"Drained", left.empty(), left.empty() ? "Drained" : "Draining",
       left.empty() ? "Trimtab may be uninstalled" : left, context.now, context.resource.meta.generation});
}

}  // namespace

void setConditions(PoolDecision& decision, const PoolContext& context) {
  setReady(decision, context);
  flagMistakes(decision, context.resource, context.seen.snapshot->pool(), context.now);
  flag(decision, context.resource, "DeadNodes", describeDeadNodes(decision.record, context), context.now);
  const auto outstanding = decision.record.outstandingUntil;
  flag(
      decision, context.resource, "RequestOutstanding",
      outstanding
          ? fmt::format("Google has queued the request for its slice, and may deliver it until {}. Jobs wait "
                        "for it at no cost or run elsewhere, but a slice that no job wants is billed until "
                        "the autoscaler removes it",
                        formatTime(*outstanding))
          : "",
      context.now);
  setDrained(decision, context);
}

}  // namespace trimtab::core
