#pragma once

#include "api/accelerator_pool.h"
#include "api/pod_needs.h"
#include "core/planner/prices.h"

namespace trimtab::planner {

// What the rest of the core must know about the way in which a pool gets its nodes. Its CapacityProvider
// says.
struct CapacityTraits {
  bool elastic = false;     // Nodes are added for jobs, and removed when they are idle.
  bool autoscaled = false;  // An autoscaler removes its empty nodes.
  // Placeholder pods bring the nodes, and must be kept off those that jobs hold.
  bool usesPlaceholders = false;
  // Trimtab neither edits nor names its nodes. A placeholder pod holds each one, and the scheduler places the
  // trainers.
  bool unpinned = false;
  bool allAtOnce = false;        // A ProvisioningRequest brings all the nodes of a gang.
  bool resizesNodePool = false;  // Trimtab itself calls the cloud to size the whole node pool.
};

// An AcceleratorPool with the catalog's facts filled in.
struct Pool {
  SharedText name;
  Labels labels;
  api::PoolSpec spec;   // Its capacity is corrected to what its nodes have shown.
  std::string problem;  // Why the pool cannot be used at all, and what to change.

  CapacityTraits traits;
  SharedText accelerator;
  int chipsPerNode = 1;
  std::string topology;
  int sliceHosts = 0;  // It is 0 unless the pool is a multi-host TPU slice.
  int maxNodes = 0;
  Labels selector;                           // Its nodes have these labels, and its pods ask for them.
  Labels nodeLabels;                         // Its nodes are known to have these.
  std::vector<std::string> absentLabels;     // Its nodes are known not to have these.
  std::vector<std::string> zones;            // It is empty if they are unknown.
  std::optional<api::Requests> host;         // This is the whole machine.
  std::optional<api::Requests> allocatable;  // This is the most that a new node could give to pods.
  // It is set when the pool stands for several slices; see multislice.h.
  std::vector<std::string> otherSlices;
  Result<Price> price;
  std::optional<HourlyRate> onDemandListPrice;  // This is per node.
  std::string overlaps;                         // It names another pool that may select the same nodes.
  bool deleting = false;             // It has been deleted, and stays only until its nodes are gone.
  std::optional<Duration> runLimit;  // The cloud ends each node after this long.
  bool hyperdiskOnly = false;

  api::Family family() const { return api::familyOf(accelerator); }
  bool isGke() const { return selector.contains(api::kNodePoolLabel) || !spec.computeClass.empty(); }
  bool isFlexStart() const { return spec.capacity == api::Capacity::FlexStart; }
  // When the cloud would end a node that was created now, or kNever.
  Time endOfNewNode(Time now) const;
  // How long before its end a node is left. Nodes that do not live long would otherwise never be used.
  Duration leadBeforeEnd(Duration usual) const { return std::min(usual, runLimit.value_or(4 * usual) / 4); }
  // How long a reservation waits for nodes.
  Duration nodeTimeout() const;
  bool isCpu() const { return family() == api::Family::Cpu; }
  // It starts no job, because it is paused or is being deleted.
  bool isClosed() const { return spec.paused || deleting; }
  const char* whyClosed() const { return deleting ? "the pool is being deleted" : "the pool is paused"; }
  bool isSlice() const { return sliceHosts > 0; }
  // Whether the node is one of its own, even if it is not of the capacity that the spec says.
  bool selects(const Labels& node) const;
  // What every pod that is sent here tolerates.
  std::vector<api::Toleration> tolerations() const;
  // The price of some of its chips; zero if it has no price.
  HourlyRate rateFor(int chips) const;
  // For a CPU pool. Returns the shares of a node's CPUs and of its memory that the requests take, each
  // counted in vCPUs, with the smaller first.
  std::pair<double, double> vcpusOf(const api::Requests& requests) const;
};

// Callers use core::resolvePool(), which supplies the traits.
Pool resolvePool(const api::AcceleratorPool& resource, const CapacityTraits& traits);
// Flags both pools if they may select the same nodes, and keeps the newer from being used.
void checkOverlap(Pool& older, Pool& newer, bool shareANode);

}  // namespace trimtab::planner
