// What the API server says of the cluster's accelerators now, and what they cost. It only reads.
#pragma once

#include <set>

#include "cli/report/owners.h"
#include "clients/kube/client.h"
#include "core/planner/pool.h"
#include "metrics/sources.h"

namespace trimtab::report {

struct Hardware {
  std::string accelerator;
  std::string region;
  api::Capacity capacity = api::Capacity::OnDemand;
  std::optional<HourlyRate> chipHourly;
  bool assumed = false;  // The node has no price of its own, so the chip's usual one is used.
};

struct NodeFacts {
  std::string name;
  Hardware hardware;
  int chips = 0;
  Time created;
};

struct PodFacts {
  Owner owner;
  std::string node;
  int chips = 0;
  std::optional<Time> runningSince;
};

struct Inventory {
  std::map<std::string, NodeFacts> nodes;             // Only nodes with chips are kept.
  std::map<std::string, std::string> nodeByAlias;     // by name, instance ID and address
  std::map<api::NamespacedName, PodFacts> pods;       // Only pods with chips are kept.
  std::set<api::NamespacedName> ordinaryPods;         // These pods belong to no DaemonSet.
  std::map<api::NamespacedName, Owner> jobs;          // batch Jobs
  std::map<api::NamespacedName, std::string> models;  // Each TrainingJob's spec.model.name.
  std::vector<std::string> notes;

  const NodeFacts* node(const std::string& alias) const;
  // For a node that is gone. `model` is an exporter's name for its chip.
  Hardware guessHardware(const std::string& model) const;
  Owner ownerOf(const api::NamespacedName& pod) const;
};

// `pools` price the nodes that they select, ahead of the cluster's own AcceleratorPools. An empty `ns`
// means every namespace.
Result<Inventory> takeInventory(kube::Client& client, const std::string& ns,
                                std::vector<api::AcceleratorPool> pools);

}  // namespace trimtab::report
