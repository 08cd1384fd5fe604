#include "core/lifecycle/node_choice.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/scheduler/packing.h"

namespace trimtab::core {
namespace {

using api::Cause;

// The pod that was in the way will end some time, and a Fixed pool has no other node to offer. So a refusal
// lapses after this many of the longest back-off, which is an hour by default.
constexpr int kBackoffsRefused = 12;
// The oldest refusals are dropped beyond this many, to keep the status small.
constexpr std::size_t kMaxRefusedNodes = 128;

bool hasPodOn(const std::vector<PodView>& pods, const std::string& node) {
  return std::ranges::count(pods, node, &PodView::node) > 0;
}

std::optional<std::string> unboundClaim(const ReconcileContext& context, const api::Attempt& attempt) {
  const Volumes& volumes = context.seen.in(attempt.placement).volumes;
  for (const std::string& claim : context.spec.needsOn(attempt.placement.accelerator).claims) {
    const auto volume = volumes.find(claim);
    if (volume != volumes.end() && (volume->second.unbound || volume->second.missing)) return claim;
  }
  return std::nullopt;
}

const NodeInfo* infoOf(const ReconcileContext& context, const api::Attempt& attempt,
                       const std::string& node) {
  for (const std::string& pool : attempt.placement.pools()) {
    if (const NodeInfo* info = context.snapshot.pool(pool)->index().find(node)) return info;
  }
  return nullptr;
}

void refuse(ReconcileContext& context, const std::vector<std::string>& names) {
  auto& refused = context.status.refusedNodes;
  for (const std::string& name : names)
    refused.push_back({name, context.now + kBackoffsRefused * context.tuning.maxBackoff});
  refused.erase(refused.begin(),
                refused.end() - static_cast<long>(std::min(refused.size(), kMaxRefusedNodes)));
  context.rankAgain();
}

}  // namespace

std::vector<std::string> alternativeNodes(const ReconcileContext& context, const api::Attempt& attempt) {
  const api::Placement& placement = attempt.placement;
  const PoolSnapshot* pool = context.snapshot.pool(placement.pool);
  // A slice has exactly the hosts that its gang needs.
  if (!context.spec.needsOn(placement.accelerator).schedulerChooses || pool == nullptr ||
      pool->pool().isSlice())
    return {};
  const api::Demand demand = context.scheduling.demandOf(placement);
  return alternativesTo(*pool, {context.job.meta.uid, placement, demand}, attempt.nodeNames);
}

void followScheduler(api::Attempt& attempt, const std::vector<PodView>& pods) {
  if (attempt.runningTime || attempt.end) return;
  for (const PodView& pod : pods) {
    if (pod.node.empty() || std::ranges::count(attempt.nodeNames, pod.node) > 0) continue;
    const auto unused = std::ranges::find_if(attempt.nodeNames,
                                             [&](const std::string& name) { return !hasPodOn(pods, name); });
    if (unused != attempt.nodeNames.end()) *unused = pod.node;
  }
}

Outcome judgeRefusal(ReconcileContext& context, const api::Attempt& attempt, const PodView& pod) {
  const auto outcome = [&](Cause cause, const std::string& why) {
    return Outcome{api::AttemptEnd::NotStarted, cause,
                   fmt::format("pod {} could not start: {}", pod.name, why)};
  };
  const std::string said = pod.trouble.empty() ? "it was not scheduled" : pod.trouble;
  const api::Demand demand = context.scheduling.demandOf(attempt.placement);
  const auto pods = context.podsOf(attempt);
  bool nodesFault = false;
  std::vector<std::string> refused = alternativeNodes(context, attempt);
  for (const std::string& name : attempt.nodeNames) {
    if (hasPodOn(pods, name)) continue;
    const NodeInfo* node = infoOf(context, attempt, name);
    // The snapshot offers a node again only when it sees room there, so such a refusal need not be
    // remembered.
    const bool explained =
        node == nullptr || !node->hasRoom({context.job.meta.uid, attempt.placement, demand});
    if (!explained) refused.push_back(name);
    nodesFault = nodesFault || explained || node->view().foreignPods || node->loads().size() > 1;
  }
  if (const auto claim = unboundClaim(context, attempt); claim && (!nodesFault || pod.trouble.empty())) {
    return outcome(
        Cause::CannotStart,
        fmt::format("PersistentVolumeClaim {0} was not bound; \"kubectl describe pvc {0}\" shows why",
                    *claim));
  }
  // A scheduler that gave no verdict has refused no node.
  if (!pod.trouble.empty()) refuse(context, refused);
  // Devices come with the pool, so another pool may have the ones that this one lacks.
  if (!nodesFault &&
      (demand.requests.needsDevices() || said.find("allocate all claims") != std::string::npos)) {
    context.avoid(attempt.placement.pool, kAvoidanceFactor * (context.now - attempt.startTime), said);
    nodesFault = true;
  }
  return outcome(nodesFault ? Cause::NodeRefused : Cause::Unschedulable, said);
}

void forgetOldRefusals(ReconcileContext& context) {
  if (std::erase_if(context.status.refusedNodes,
                    [&](const api::RefusedNode& each) { return context.reached(each.until); }) > 0)
    context.rankAgain();
}

}  // namespace trimtab::core
