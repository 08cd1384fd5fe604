// A GKE node pool as Google would know it. The hardware comes from the machine type's name, not from
// the planner's catalog, so that each checks the other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace trimtab::sandbox {

struct Instance {
  enum class State { Requested, Booting, Running, Preempted, Deleting };

  std::string name;
  long id = 0;
  State state = State::Requested;
  Time since;
  bool outOfStock = false;  // its last attempt at creation failed
  bool billed = false;      // it has a VM
};

struct NodePool {
  std::string name;
  std::string machineType;
  std::string accelerator;
  int chips = 0;  // on each node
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

  bool stockout = false;
  Duration billedTime{};  // over all its VMs
  std::vector<Instance> instances;

  bool isTpu() const { return accelerator.starts_with("tpu"); }
  const char* resource() const { return isTpu() ? "google.com/tpu" : "nvidia.com/gpu"; }
  std::vector<std::pair<std::string, std::string>> taints() const;
  int targetSize() const;
};

// The node pool that an AcceleratorPool describes; empty if its hardware is unknown.
std::optional<NodePool> nodePoolFor(const Json& acceleratorPool);

}  // namespace trimtab::sandbox
