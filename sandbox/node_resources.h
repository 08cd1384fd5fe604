// The CPUs and memory of a stand-in node, and what GKE leaves of them for pods.
#pragma once

#include <string>

namespace trimtab::sandbox {

struct NodeResources {
  long millicores = 0;
  long memoryMiB = 0;
};

NodeResources capacityOf(const std::string& machineType, int chips);

// The capacity less GKE's reservation and eviction threshold, as in the cluster autoscaler's gke/reserved.go.
NodeResources allocatableOf(NodeResources capacity);

}  // namespace trimtab::sandbox
