// What a pod spec asks of its node and its storage. A field of the wrong type asks nothing: the dry run
// refuses it.
#pragma once

#include "api/common.h"

namespace trimtab::api {

// A pod's share of its node's host.
struct Requests {
  double cpus = 0;
  double memoryBytes = 0;

  Requests operator+(const Requests& other) const {
    return {cpus + other.cpus, memoryBytes + other.memoryBytes};
  }
  Requests operator-(const Requests& other) const {
    return {cpus - other.cpus, memoryBytes - other.memoryBytes};
  }
  Requests atLeast(const Requests& other) const;
  bool fitsIn(const Requests& room) const;
  bool operator==(const Requests&) const = default;
};

// Stands for a node's name among its labels, as a node affinity may select by either.
inline constexpr const char* kNodeNameKey = "metadata.name";

struct NodeRule {
  std::string source;  // such as "the template's nodeSelector"
  std::vector<LabelSelector> anyOf;

  bool operator==(const NodeRule&) const = default;
};

// Only the taints that keep pods off a node are represented.
struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  bool operator==(const Taint&) const = default;
};

struct Toleration {
  std::string key;
  std::string relation;  // Equal, the default, or Exists
  std::string value;
  std::string effect;

  bool tolerates(const Taint& taint) const {
    return (effect.empty() || effect == taint.effect) &&
           (relation == "Exists" ? key.empty() || key == taint.key
                                 : key == taint.key && value == taint.value);
  }
  bool operator==(const Toleration&) const = default;
};

// What a node must offer, chips aside.
struct Demand {
  Requests requests;
  std::vector<NodeRule> nodeRules;
  std::vector<Toleration> tolerations;

  bool operator==(const Demand&) const = default;
};

struct PodNeeds {
  Demand demand;
  std::vector<std::string> claims;  // PersistentVolumeClaims
  std::vector<std::string> images;
  // Two paths that name the same storage have the same place. A place that starts with "/" is on a volume, so
  // it can be compared only within one namespace.
  std::string checkpointPlace;
  std::string ephemeralVolume;  // It names the checkpoint's volume if that ends with the pod.
};

// "8 CPUs and 32 GiB".
std::string describe(const Requests& requests);
// A list of resources, such as a node's allocatable ones.
Requests amountsIn(const Json& resources);
// Adds up a pod's requests as the scheduler does, with init containers, sidecars and overhead.
Requests requestsOf(const Json& podSpec);
// From a pod's or a volume's nodeSelectorTerms. Comparisons by Gt and Lt are left to the scheduler.
NodeRule ruleOf(std::string source, std::span<const Json> terms);
PodNeeds needsOf(const Json& podSpec, const std::string& trainer, const std::string& checkpointPath);

Json toJson(const std::vector<Toleration>& tolerations);

// These count GPUs and TPU chips together, in a list of resources and in a whole pod.
int chipsIn(const Json& resources);
int chipsOf(const Json& podSpec);

// A daemon's pod runs on every node, so it is no reason to keep one.
bool isDaemon(const Json& podMetadata);

}  // namespace trimtab::api
