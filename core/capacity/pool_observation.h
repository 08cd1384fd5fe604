// What one step of a pool is told about the world.
#pragma once

#include <map>
#include <span>

#include "api/node_pool.h"
#include "core/planner/billing_prices.h"
#include "core/scheduler/pool_snapshot.h"
#include "core/state/cluster_link.h"

namespace trimtab::core {

// A VM of the node pool.
struct InstanceView {
  std::string name;  // Its Node has the same name.
  std::string zone;
  bool deleting = false;
  std::string error;       // Why the cloud could not create it.
  bool elsewhere = false;  // Its Node has joined, but the pool does not select it.
};

// What the cloud last said of a node pool that Trimtab resizes.
struct CloudView {
  Time at;
  std::string error;    // If this is set, the read failed and the other fields mean nothing.
  std::string refusal;  // Why the cloud turned down the last request for nodes.
  bool autoscaled = false;
  bool busy = false;  // An operation on the node pool is under way.
  std::vector<std::string> zones;
  std::vector<InstanceView> instances;
  bool absent = false;  // The read failed because there is no such node pool, or no cloud to ask.
};

struct Placeholder {
  std::string name;
  std::string uid;
  std::string zone;    // Its node's zone, or else the one that it asks for.
  bool bound = false;  // It has a node.
  bool spent = false;  // It has ended, or sits on a node that a job now holds.
  std::string node;

  bool operator==(const Placeholder&) const = default;
};

// The answer to a CheckPool, or the refusal of a real placeholder.
struct PoolCheck {
  Time at;
  std::int64_t generation = 0;
  std::string refusal;  // It is empty if the pod would be accepted.
};

struct RateChange {
  Time at;
  HourlyRate rate;
};

struct PoolObservation {
  const PoolSnapshot* snapshot = nullptr;
  std::optional<CloudView> cloud;
  std::vector<Placeholder> placeholders;
  std::vector<Time> preemptions;           // When the provider preempted attempts here.
  std::vector<api::Attempt> lateReleases;  // These attempts' ends were noticed late.
  std::string autoscalerRefusal;           // Why the cluster autoscaler brings no node for a placeholder.
  const planner::SkuPrices* skuPrices =
      nullptr;                            // It is null if prices are not refreshed, and empty until they are.
  int unsettledPods = 0;                  // A finalizer still keeps this many pods, in any pool.
  std::span<const RateChange> idleRates;  // These came between the pool's steps. The oldest is first.
  int clusterNodes = 0;                   // These two count the nodes of every pool, and those of none.
  int clusterNodesDown = 0;
  bool scaleUpTriggered = false;  // The autoscaler's last word on a placeholder is that it asked for a node.
  bool mayCheck = false;          // The driver carries out CheckPool.
  Boxed<PoolCheck> check;
  bool apiMissing = false;  // The cluster does not serve the resource through which this pool gets nodes.
  const api::NodePoolFacts* source = nullptr;   // Its ComputeClass or Karpenter NodePool, if that exists.
  std::vector<std::string> endingPlaceholders;  // These have been deleted, and their names are not free yet.
  std::optional<api::CapacityAdvice> advice;
  ClusterLink link;    // Unless it is usable, the rest shows the pool's cluster as it was last seen.
  int dependents = 0;  // In a drain, this many objects and finalizers still tie jobs to its member cluster.
  // It is the time of the pool's last read, while the cloud has yet to list any node of its member cluster.
  std::optional<Time> cloudUnmatchedAt;
  std::map<std::string, Time> cordonedAt;  // When the latest calls to cordon these nodes returned.
};

}  // namespace trimtab::core
