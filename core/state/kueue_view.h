// What one step of a job is told about Kueue.
#pragma once

#include <map>

#include "api/pod_needs.h"

namespace trimtab::core {

// A ResourceFlavor of the job's ClusterQueue.
struct FlavorView {
  struct Quota {
    double free = 0;  // This includes what could be borrowed, and leaves out what other jobs have asked for.
    double most = 0;
  };

  std::string name;
  Labels nodeLabels;
  std::vector<api::Taint> taints;  // A pod must tolerate these to be given the flavor.
  bool topologyAware = false;
  std::map<std::string, Quota> quotas;  // The key is the resource.
  int multisliceJobsWaiting = 0;
};

struct WorkloadView {
  std::string name;
  std::string uid;
  bool active = true;
  bool considered = false;  // Kueue has said whether it has quota for it.
  bool quotaReserved = false;
  bool admitted = false;
  bool outOfSync = false;    // Kueue finds that its batch Job differs from it.
  std::string eviction;      // The reason, if it has ever been evicted.
  std::string message;       // Why it waits, was evicted or is out of sync.
  Labels flavors;            // The flavor that it was given for each resource.
  bool provisioned = false;  // An admission check has got its nodes through a ProvisioningRequest.

  bool operator==(const WorkloadView&) const = default;
};

struct KueueView {
  bool installed = false;
  std::string queue;    // The job's LocalQueue. It is empty if Kueue has no say over the job.
  std::string problem;  // Why that queue cannot be used.
  std::string clusterQueue;
  std::vector<FlavorView> flavors;
  std::vector<WorkloadView> workloads;  // These are all of the job's, needed or not.
};

}  // namespace trimtab::core
