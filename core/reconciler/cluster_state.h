// What the watches have shown of one cluster, be it the local one or a member. While its link is not usable,
// this is what was last seen.
#pragma once

#include <algorithm>

#include "core/capacity/pool_observation.h"
#include "core/reconciler/capacity_cache.h"
#include "core/reconciler/kueue_cache.h"
#include "core/reconciler/listers.h"
#include "core/reconciler/pod_index.h"

namespace trimtab::core {

struct ClusterState {
  std::string name;
  ClusterLink link;
  std::map<std::string, Node> nodes;
  int nodesDown = 0;
  PodIndex pods;
  Listers listers;
  KueueCache kueue;
  CapacityCache capacity;
  std::set<Dependent> dependents;
  // The cloud has been seen to list a node of the cluster that has this UID. Any other cloud's word that VMs
  // are gone proves nothing, since its google.cluster may be mistaken.
  std::optional<std::string> uidOfCloud;
  // It is unset until the first round of queries has returned, and empty if that succeeded.
  std::optional<std::string> metricsError;

  // These are for the GarbageCollector.
  std::map<api::NamespacedName, Time>
      mayBeOrphaned;  // Each pod has the time of its first clean-up, or kNever.
  bool dependentsMayBeOrphaned = false;
  std::set<std::string> orphanedNodes;  // They are in no pool, but still have Trimtab's hold or cordon.

  const Node* node(const std::string& nodeName) const {
    const auto found = nodes.find(nodeName);
    return found == nodes.end() ? nullptr : &found->second;
  }
  void matchCloud(const CloudView& cloud) {
    const auto hasJoined = [&](const InstanceView& each) { return nodes.contains(each.name); };
    if (link.usable() && std::ranges::any_of(cloud.instances, hasJoined)) uidOfCloud = link.uid;
  }
  bool hasDependentsOf(const std::string& ownerUid) const {
    const auto first = dependents.lower_bound({ownerUid});
    return first != dependents.end() && first->ownerUid == ownerUid;
  }
};

}  // namespace trimtab::core
