// GKE's cluster autoscaler: it adds nodes for pods that cannot be scheduled, and removes empty ones. It
// stands in for Karpenter too.
#pragma once

#include <set>

#include "sandbox/fleet.h"

namespace trimtab::sandbox {

bool fitsNewNode(const Json& pod, const NodePool& pool, const std::string& zone);

class Autoscaler {
 public:
  Autoscaler(kube::Client& client, Fleet& fleet) : client_(client), fleet_(fleet) {}
  void tick(const Objects& pods, const Objects& nodes, Time now);

 private:
  void giveUpOnFailed(NodePool& pool, const std::vector<const Json*>& pending, Time now);
  // Takes the pods that it has a node for out of `pending`.
  void scaleUp(NodePool& pool, std::vector<const Json*>& pending, Time now);
  // The pod's zone, or else the smallest; empty if each is backed off.
  std::string zoneFor(const Json& pod, const NodePool& pool, Time now);
  void scaleDown(NodePool& pool, const std::set<std::string>& needed, Time now);
  void tell(const std::vector<const Json*>& pods, bool warning, const char* reason,
            const std::string& message);

  kube::Client& client_;
  Fleet& fleet_;
  Time scanAt_;
  std::map<std::string, Time> backoffUntil_;  // by pool and zone
  std::map<std::string, Time> neededAt_;      // by node
  std::map<std::string, std::string> told_;   // the last event on each pod, by UID
};

}  // namespace trimtab::sandbox
