#include "cli/report/inventory.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "core/capacity/providers.h"

namespace trimtab::report {
namespace {

// From a name such as "NVIDIA A100-SXM4-80GB". The first match wins.
std::string acceleratorNamed(const std::string& model) {
  if (planner::findChip(model) != nullptr) return model;
  const auto says = [&](const char* word) { return model.find(word) != std::string::npos; };
  if (says("A100")) return says("80GB") ? "nvidia-a100-80gb" : "nvidia-tesla-a100";
  if (says("H100")) return "nvidia-h100-80gb";
  if (says("H200")) return "nvidia-h200-141gb";
  if (says(" B200")) return "nvidia-b200";
  if (model.ends_with(" L4")) return "nvidia-l4";
  return model.ends_with(" T4") ? "nvidia-tesla-t4" : model;
}

Hardware hardwareOf(const Labels& labels, int chips, const std::vector<planner::Pool>& pools) {
  const auto listed = std::ranges::find_if(
      pools, [&](const planner::Pool& each) { return each.price && each.selects(labels); });
  const planner::Pool pool =
      listed != pools.end()
          ? *listed
          : core::resolvePool(
                {.spec = {.machineType = valueOf(labels, api::kMachineTypeLabel),
                          .accelerator = valueOf(labels, api::kGpuLabel) + valueOf(labels, api::kTpuLabel),
                          .chipsPerNode = chips,
                          .region = valueOf(labels, api::kRegionLabel)},
                 .status = {.provisioning = api::provisioningOf(labels)}});
  Hardware hardware{pool.accelerator, pool.spec.region, pool.spec.capacity};
  if (hardware.accelerator.empty()) hardware.accelerator = valueOf(labels, "nvidia.com/gpu.product");
  hardware.assumed = !pool.price;
  hardware.chipHourly = pool.price
                            ? pool.rateFor(1)
                            : planner::chipListPrice(pool.accelerator, pool.spec.region, pool.spec.capacity);
  return hardware;
}

void addNode(Inventory& inventory, const Json& node, const std::vector<planner::Pool>& pools) {
  const int chips = api::chipsIn(jsonAt(node, {"status", "capacity"}));
  if (chips == 0) return;
  const std::string name = textAt(node, {"metadata", "name"});
  inventory.nodes[name] = {name, hardwareOf(labelsAt(node, {"metadata", "labels"}), chips, pools), chips,
                           timeAt(node, {"metadata", "creationTimestamp"}).value_or(Time{})};
  inventory.nodeByAlias[name] = name;
  if (const std::string id =
          textAt(node, {"metadata", "annotations", "container.googleapis.com/instance_id"});
      !id.empty())
    inventory.nodeByAlias[id] = name;
}

void addPod(Inventory& inventory, const Json& pod) {
  const api::NamespacedName name{textAt(pod, {"metadata", "namespace"}), textAt(pod, {"metadata", "name"})};
  const std::string node = textAt(pod, {"spec", "nodeName"});
  if (!api::isDaemon(jsonAt(pod, {"metadata"}))) {
    inventory.ordinaryPods.insert(name);
  } else if (inventory.nodes.contains(node)) {
    // An exporter may give its own pod's name as the host's.
    inventory.nodeByAlias[name.name] = node;
  }
  const int chips = api::chipsOf(jsonAt(pod, {"spec"}));
  if (chips == 0 || node.empty()) return;
  PodFacts& facts = inventory.pods[name] = {ownerOfPod(pod), node, chips};
  if (textAt(pod, {"status", "phase"}) == "Running")
    facts.runningSince =
        std::max(timeAt(pod, {"status", "startTime"}), timeAt(pod, {"metadata", "creationTimestamp"}));
}

}  // namespace

const NodeFacts* Inventory::node(const std::string& alias) const {
  const auto found = nodeByAlias.find(alias);
  return found == nodeByAlias.end() ? nullptr : &nodes.at(found->second);
}

// The cheapest such node that the cluster has now, so that waste is not overstated; else the list price.
Hardware Inventory::guessHardware(const std::string& model) const {
  Hardware guess{.accelerator = acceleratorNamed(model)};
  for (const auto& [name, facts] : nodes) {
    const Hardware& each = facts.hardware;
    if (each.accelerator == guess.accelerator && each.chipHourly &&
        (!guess.chipHourly || each.chipHourly < guess.chipHourly))
      guess = each;
  }
  if (!guess.chipHourly)
    guess.chipHourly = planner::chipListPrice(guess.accelerator, "", api::Capacity::OnDemand);
  guess.assumed = true;
  return guess;
}

Owner Inventory::ownerOf(const api::NamespacedName& pod) const {
  if (pods.contains(pod)) return pods.at(pod).owner;
  const auto stems = stemsOf(pod.name);
  for (const std::string& stem : stems) {
    if (const auto job = jobs.find({pod.ns, stem}); job != jobs.end()) return job->second;
  }
  if (!api::isAttemptPodName(pod.name)) return {"Gone", stems.back()};
  // Less the attempt's number and the job's hash.
  const std::string stem = stems.back().substr(0, stems.back().rfind('-'));
  return {"TrainingJob", stem.substr(0, stem.rfind('-'))};
}

Result<Inventory> takeInventory(kube::Client& client, const std::string& ns,
                                std::vector<api::AcceleratorPool> pools) {
  Inventory inventory;
  const auto nameOf = [](const Json& object) {
    return api::NamespacedName{textAt(object, {"metadata", "namespace"}),
                               textAt(object, {"metadata", "name"})};
  };
  // These refine the report, which does without them.
  const auto listIfAllowed = [&](const std::string& path, const char* loss,
                                 const std::function<void(const Json&)>& onItem) {
    const auto listed = client.list(path, onItem);
    if (listed.failedWith(403) && loss != nullptr)
      inventory.notes.push_back(fmt::format("{}: {}", loss, listed.error().message));
    return listed.failedWith(403) || listed.failedWith(404) ? Result<>() : outcomeOf(listed);
  };
  auto done = listIfAllowed(kube::pathOf(api::kApiVersion, "acceleratorpools"), nullptr,
                            [&](const Json& pool) { pools.push_back(api::parseAcceleratorPool(pool)); });
  std::vector<planner::Pool> resolved;
  std::ranges::transform(pools, std::back_inserter(resolved), core::resolvePool);
  if (done)
    done = listIfAllowed(kube::pathOf("v1", "nodes"), "Prices are assumed",
                         [&](const Json& node) { addNode(inventory, node, resolved); });
  if (done) {
    done = listIfAllowed(kube::pathOf("batch/v1", "jobs", ns), "Finished pods are grouped by name",
                         [&](const Json& job) { inventory.jobs[nameOf(job)] = ownerOfJob(job); });
  }
  if (done) {
    done = listIfAllowed(kube::pathOf(api::kApiVersion, "trainingjobs", ns), nullptr, [&](const Json& job) {
      inventory.models[nameOf(job)] = textAt(job, {"spec", "model", "name"});
    });
  }
  if (done)
    done = outcomeOf(
        client.list(kube::pathOf("v1", "pods", ns), [&](const Json& pod) { addPod(inventory, pod); }));
  if (!done) return fail("cannot read the cluster", done.error());
  return inventory;
}

}  // namespace trimtab::report
