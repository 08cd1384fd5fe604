// What Prometheus remembers of nodes, pods and jobs that the API server may have forgotten. It comes from
// Trimtab's own series and from those of kube-state-metrics, and any of it may be absent.
#pragma once

#include "metrics/exporter.h"
#include "metrics/history.h"

namespace trimtab::metrics {

// Labels are named as asMetricLabel() names them.
struct PastNode {
  Labels labels;
  int parts = 0;
};

struct PastPod {
  std::string ownerKind;
  std::string ownerName;
  Labels labels;
  std::string node;
};

struct PastJob {
  std::string name;
  std::string model;
  Labels labels;
};

struct PastObjects {
  std::map<std::string, NodePrice> prices;  // The key is a node's name.
  std::map<std::string, PastNode> nodes;
  std::map<api::NamespacedName, PastPod> pods;
  std::map<api::NamespacedName, PastJob> jobs;  // The name in the key is the start of its pods' names.
  std::map<std::string, Money> poolBills;       // What the ledger has for each pool in the span.
};

// Of pods, it reads only those that had chips or that exported their metrics.
Result<PastObjects> readPastObjects(const Prometheus& prometheus, Time start, Time firstChipSeen, Time end);

}  // namespace trimtab::metrics
