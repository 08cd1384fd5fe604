// A GKE node pool as Google would know it. The hardware comes from the machine type's name, not from
// the planner's catalog, so that each checks the other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "sandbox/node_resources.h"

namespace trimtab::sandbox {

struct Instance {
  enum class State { Requested, Booting, Running, Preempted, Deleting };

  std::string name;
  long id = 0;
  State state = State::Requested;
  Time since;
  std::string zone;
  std::string error;    // the code with which its last attempt at creation failed
  bool billed = false;  // it has a VM
  Time requestedAt;
  std::optional<Duration> runLimit;
  std::optional<Time> expiresAt;  // It is set when the VM is created, if it has a run limit.
  std::string resizeRequest;      // It is set if a ProvisioningRequest brought it.
  bool booked = false;            // The autoscaler leaves it alone meanwhile.

  bool failed() const { return !error.empty(); }
};

struct NodePool {
  std::string name;
  std::string machineType;
  std::string accelerator;
  int chips = 0;  // On each node. In a CPU pool, these are its vCPUs.
  std::string topology;
  int sliceHosts = 0;  // 0 unless it is a multi-host slice
  bool spot = false;
  bool autoscaled = false;
  int minNodes = 0;
  int maxNodes = 0;
  int initialNodes = 0;
  Duration unneededTime;  // before the autoscaler removes an empty node
  Labels labels;
  double nodeHourlyUsd = 0;
  std::vector<std::string> zones;
  Json ownTaints = Json::array();
  bool preemptible = false;  // the older kind of spot
  bool flexStart = false;
  bool queued = false;     // Only a ProvisioningRequest grows it.
  bool karpenter = false;  // Karpenter scales it, and not the cluster autoscaler.
  std::optional<int> maxNodesPerZone;
  std::optional<Duration> runLimit;

  std::map<std::string, int> stock;  // the VMs that it can have in a zone; no limit if absent
  std::optional<int> quota;          // the same over all zones
  bool driversHeld = false;          // new nodes get no chips meanwhile
  Duration billedTime{};             // over all its VMs
  std::vector<Instance> instances;

  bool isTpu() const { return accelerator.starts_with("tpu"); }
  bool isCpu() const { return accelerator == "cpu"; }
  NodeResources capacity() const;
  const char* resource() const { return isTpu() ? "google.com/tpu" : "nvidia.com/gpu"; }
  Json taints() const;
  // In one zone, or in all.
  int targetSize(const std::string& zone = "") const;
  // Whether its limits let it grow by so many in the zone.
  bool mayGrow(const std::string& zone, int more) const;
  // The code with which so many new VMs in the zone would fail, or empty.
  std::string shortageIn(const std::string& zone, int more = 1) const;
  bool takesOnlyHyperdisks() const;
};

// The node pool that an AcceleratorPool describes; empty if its hardware is unknown.
std::optional<NodePool> nodePoolFor(const Json& acceleratorPool);
// The node pool that GKE would create for a ComputeClass's first rule, which must name a machine type or a
// TPU.
std::optional<NodePool> nodePoolForClass(const Json& computeClass);

}  // namespace trimtab::sandbox
