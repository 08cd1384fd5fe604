// The cluster's accelerators and their users: what the API server says of them now, and what Prometheus
// remembers.
#pragma once

#include <set>

#include "cli/report/hardware.h"
#include "cli/report/owners.h"
#include "clients/kube/client.h"
#include "metrics/sources.h"

namespace trimtab::report {

struct NodeFacts {
  std::string name;
  Hardware hardware;
  int chips = 0;
  bool gone = false;
  std::string instanceId;
};

struct PodFacts {
  Owner owner;
  std::string node;
  int chips = 0;
  std::optional<Time> runningSince;
};

struct Inventory {
  std::map<std::string, NodeFacts> nodes;          // Only nodes with chips are kept.
  std::map<std::string, std::string> nodeByAlias;  // by name, instance ID and address
  std::map<api::NamespacedName, PodFacts> pods;    // Only pods with chips are kept.
  std::set<api::NamespacedName> ordinaryPods;      // These pods belong to no DaemonSet.
  std::map<api::NamespacedName, Owner> jobs;       // batch Jobs
  std::map<api::NamespacedName, metrics::PastJob>
      trainingJobs;  // The name in the key begins its pods' names.
  std::map<api::NamespacedName, metrics::PastPod> pastPods;
  std::map<std::string, Labels> namespaces;
  std::vector<planner::Pool> pools;
  std::map<std::string, Time> poolsCreated;
  std::set<std::string> poolStems;         // The names of placeholder pods begin with these.
  std::map<std::string, Money> poolBills;  // What Trimtab's ledger has for each pool in the span.
  std::vector<std::string> notes;

  const NodeFacts* node(const std::string& alias) const;
  void remember(metrics::PastObjects past);
  // A placeholder only keeps a node for a job that is about to start, so its chips count as free.
  bool isPlaceholder(const std::string& pod) const {
    return poolStems.contains(pod.substr(0, pod.rfind('-')));
  }
  // Returns null unless it is the pod of a known TrainingJob.
  const metrics::PastJob* trainingJobOf(const api::NamespacedName& pod) const;
  // For a node of which nothing is remembered. `model` is an exporter's name for its chip.
  Hardware guessHardware(const std::string& model) const;
  Owner ownerOf(const api::NamespacedName& pod) const;
};

// `pools` price the nodes that they select, ahead of the cluster's own AcceleratorPools. An empty `ns`
// means every namespace.
Result<Inventory> takeInventory(kube::Client& client, const std::string& ns,
                                std::vector<api::AcceleratorPool> pools);

}  // namespace trimtab::report
