// What every accelerator workload in a cluster cost and wasted.
#pragma once

#include "cli/report/inventory.h"
#include "core/planner/findings.h"
#include "metrics/history.h"

namespace trimtab::report {

// A workload, or what no pod had of a node, a pool or a reservation.
struct Entry {
  std::string ns;  // empty for a node
  Owner owner;
  std::string model;
  planner::Usage usage;
  std::vector<planner::Finding> findings;
  Labels namespaceLabels;

  // Only the first finding counts, so that savings can be added up over entries.
  Money saving() const { return findings.empty() ? Money{} : findings.front().saving.value_or(Money{}); }
};

// What one step of the span cost.
struct Slice {
  Money working;
  Money held;  // Pods held these chips and did no work on them.
  Money unallocated;
};

struct Report {
  metrics::Span span;            // This is the part of what was asked for that has data.
  std::vector<Entry> workloads;  // both by saving, then by cost
  std::vector<Entry> nodes;
  std::vector<Slice> timeline;
  std::vector<std::string> notes;
  metrics::Span asked = span;
  std::vector<metrics::NodePrice> prices;  // These are of the nodes that exist now.
};

// `ns`, if not empty, keeps to one namespace and leaves nodes out.
Report compile(const Inventory& inventory, const metrics::History& history, const metrics::Span& span,
               const std::string& ns, std::optional<metrics::Span> asked = std::nullopt);

struct Request {
  metrics::Span span;
  std::string ns;
  std::vector<api::AcceleratorPool> pools;
  std::function<void(double)> onProgress;
};

Result<Report> gather(kube::Client& client, const metrics::Prometheus& prometheus, const Request& request);

struct Subtotal {
  std::string group;
  int entries = 0;
  Money cost;
  Money saving;
};

// Empty if the entry has no such value.
std::string groupOf(const Entry& entry, const std::string& key);

// `key` is namespace, model, kind, accelerator or finding, or else a label, with or without "label:". Dearest
// first.
std::vector<Subtotal> totalsBy(const Report& report, const std::string& key);

}  // namespace trimtab::report
