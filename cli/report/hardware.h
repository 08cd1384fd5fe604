// What a node's chips are, and what they cost.
#pragma once

#include "core/planner/pool.h"
#include "metrics/past_objects.h"

namespace trimtab::report {

struct Hardware {
  std::string accelerator;
  std::string region;
  api::Capacity capacity = api::Capacity::OnDemand;
  // This is the price of what a pod gets for one chip of its request, which is a part of one if they are
  // shared.
  std::optional<HourlyRate> chipHourly;
  bool assumed = false;  // The node has no price of its own, so that of others like it is used.
  std::string pool;      // It is set if the node is in an AcceleratorPool.
  int partsPerChip = 1;  // It is more if the chips are partitioned or time-shared.
};

// `parts` is how many chips the node offers to pods.
Hardware hardwareOf(const Labels& labels, int parts, const std::vector<planner::Pool>& pools);
Hardware hardwareOf(const metrics::NodePrice& price);
// Returns nothing if kube-state-metrics was not set up to keep the labels that price it.
std::optional<Hardware> hardwareOf(const metrics::PastNode& node, const std::vector<planner::Pool>& pools);

// From an exporter's name for a chip, such as "NVIDIA A100-SXM4-80GB".
std::string acceleratorNamed(const std::string& model);

}  // namespace trimtab::report
