// What a pod spec asks of its node and its storage. A field of the wrong type asks nothing: the dry run
// refuses it.
#pragma once

#include <set>

#include "api/requests.h"

namespace trimtab::api {

// Stands for a node's name among its labels, as a node affinity may select by either.
inline constexpr const char* kNodeNameKey = "metadata.name";

inline constexpr const char* kGpuNetworksAnnotation = "networking.gke.io/interfaces";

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
  Labels labels;                          // These are the pod's own.
  std::vector<LabelSelector> repels;      // It shares no node with a pod that matches one of these.
  std::vector<std::string> refusedNodes;  // The scheduler would not place it on these.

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
  PodChips gpus;                // These two count the chips of every container but the trainer.
  PodChips tpus;
  // The pod cannot start without these ConfigMaps, nor without the listed keys of each.
  std::map<std::string, std::set<std::string>> configMaps;
  Duration gracePeriod{};  // It is zero unless the template sets one.
  // The pod has a constraint that only the scheduler can judge, so the scheduler gets a choice of nodes.
  bool schedulerChooses = false;
  bool gpuDirect = false;  // The pod asks for network devices that connect its GPUs to those of other nodes.

  PodChips otherChips(Family family) const {
    if (family == Family::Cpu) return {};
    return family == Family::Gpu ? gpus : tpus;
  }
  bool operator==(const PodNeeds&) const = default;
};

// From a pod's or a volume's nodeSelectorTerms.
NodeRule ruleOf(std::string source, std::span<const Json> terms);
PodNeeds needsOf(const Json& podTemplate, const std::string& trainer, const std::string& checkpointPath);

Json toJson(const std::vector<Toleration>& tolerations);

// A daemon's pod runs on every node, so it is no reason to keep one.
bool isDaemon(const Json& podMetadata);

}  // namespace trimtab::api
