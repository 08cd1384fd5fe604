#include "cli/report/inventory.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "base/quantity.h"
#include "core/capacity/providers.h"

namespace trimtab::report {
namespace {

// NVIDIA's device plugin may offer each size of partition as a resource of its own.
int partsIn(const Json& resources) {
  int parts = api::chipsIn(resources);
  for (const auto& [name, amount] : labelsAt(resources, {})) {
    if (name.starts_with("nvidia.com/mig-"))
      parts += static_cast<int>(std::clamp(parseQuantity(amount).value_or(0), 0.0, 1e3));
  }
  return parts;
}

void addNode(Inventory& inventory, const Json& node, const std::vector<planner::Pool>& pools) {
  const int chips = partsIn(jsonAt(node, {"status", "capacity"}));
  if (chips == 0) return;
  const std::string name = textAt(node, {"metadata", "name"});
  const std::string id = textAt(node, {"metadata", "annotations", "container.googleapis.com/instance_id"});
  inventory.nodes[name] = {name, hardwareOf(labelsAt(node, {"metadata", "labels"}), chips, pools), chips,
                           false, id};
  inventory.nodeByAlias[name] = name;
  if (!id.empty()) inventory.nodeByAlias[id] = name;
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
  if (chips == 0 || node.empty() || inventory.isPlaceholder(name.name)) return;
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

void Inventory::remember(metrics::PastObjects past) {
  for (const auto& [name, price] : past.prices) {
    NodeFacts& node = nodes.try_emplace(name, NodeFacts{name, {}, price.parts, true}).first->second;
    // A node may have outlived its pool.
    if (node.gone || (node.hardware.pool.empty() && !price.pool.empty())) node.hardware = hardwareOf(price);
    if (!price.instanceId.empty()) nodeByAlias.try_emplace(price.instanceId, name);
  }
  for (const auto& [name, node] : past.nodes) {
    if (const auto hardware = hardwareOf(node, pools))
      nodes.try_emplace(name, NodeFacts{name, *hardware, node.parts, true});
  }
  for (const auto& [name, node] : nodes) nodeByAlias.try_emplace(name, name);
  for (const auto& [name, pod] : past.pods) {
    if (name.name.find("dcgm") != std::string::npos && nodes.contains(pod.node))
      nodeByAlias.try_emplace(name.name, pod.node);
  }
  trainingJobs.merge(past.jobs);
  pastPods = std::move(past.pods);
  poolBills = std::move(past.poolBills);
}

// Spot and on-demand nodes look alike in a chip's metrics, so a price is guessed only if all that are known
// agree.
Hardware Inventory::guessHardware(const std::string& model) const {
  const std::string accelerator = acceleratorNamed(model);
  std::vector<Hardware> alike;
  alike.reserve(nodes.size() + pools.size());
  for (const auto& [name, facts] : nodes) alike.push_back(facts.hardware);
  for (const planner::Pool& pool : pools) {
    if (pool.price)
      alike.push_back({pool.accelerator, pool.spec.region, pool.spec.capacity, pool.rateFor(1)});
  }
  std::erase_if(alike,
                [&](const Hardware& each) { return each.accelerator != accelerator || !each.chipHourly; });
  const auto differs = [&](const Hardware& each) { return each.chipHourly != alike.front().chipHourly; };
  Hardware guess = alike.empty() || std::ranges::any_of(alike, differs) ? Hardware{.accelerator = accelerator}
                                                                        : alike.front();
  guess.assumed = true;
  return guess;
}

const metrics::PastJob* Inventory::trainingJobOf(const api::NamespacedName& pod) const {
  auto job = trainingJobs.upper_bound(pod);
  if (job == trainingJobs.begin()) return nullptr;
  --job;
  return job->first.ns == pod.ns && pod.name.starts_with(job->first.name + "-") ? &job->second : nullptr;
}

Owner Inventory::ownerOf(const api::NamespacedName& pod) const {
  if (const metrics::PastJob* job = trainingJobOf(pod)) {
    Owner owner{"TrainingJob", job->name, job->labels};
    if (pods.contains(pod))
      owner.labels.insert(pods.at(pod).owner.labels.begin(), pods.at(pod).owner.labels.end());
    return owner;
  }
  if (pods.contains(pod)) return pods.at(pod).owner;
  if (const auto past = pastPods.find(pod); past != pastPods.end()) {
    const auto job = jobs.find({pod.ns, past->second.ownerName});
    return job != jobs.end() && past->second.ownerKind == "Job" ? job->second
                                                                : ownerOfPastPod(pod.name, past->second);
  }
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
  // A report is of one cluster.
  std::erase_if(pools, [](const api::AcceleratorPool& each) { return each.spec.inMember(); });
  std::ranges::transform(pools, std::back_inserter(inventory.pools), core::resolvePool);
  for (const api::AcceleratorPool& pool : pools) {
    inventory.poolsCreated[pool.meta.name] =
        std::max(inventory.poolsCreated[pool.meta.name], pool.meta.created);
    inventory.poolStems.insert(api::stemOf(pool.meta));
  }
  if (done)
    done = listIfAllowed(kube::pathOf("v1", "nodes"), "Prices are assumed",
                         [&](const Json& node) { addNode(inventory, node, inventory.pools); });
  if (done) {
    done = listIfAllowed(kube::pathOf("batch/v1", "jobs", ns), "Finished pods are grouped by name",
                         [&](const Json& job) { inventory.jobs[nameOf(job)] = ownerOfJob(job); });
  }
  if (done) {
    done = listIfAllowed(kube::pathOf(api::kApiVersion, "trainingjobs", ns), nullptr, [&](const Json& job) {
      const api::Meta meta{.name = nameOf(job).name, .uid = textAt(job, {"metadata", "uid"})};
      inventory.trainingJobs[{nameOf(job).ns, api::stemOf(meta)}] = {
          meta.name, textAt(job, {"spec", "model", "name"}), labelsAt(job, {"metadata", "labels"})};
    });
  }
  if (done) {
    done = listIfAllowed(kube::pathOf("v1", "namespaces"), nullptr, [&](const Json& each) {
      inventory.namespaces[nameOf(each).name] = labelsAt(each, {"metadata", "labels"});
    });
  }
  if (done)
    done = outcomeOf(
        client.list(kube::pathOf("v1", "pods", ns), [&](const Json& pod) { addPod(inventory, pod); }));
  if (!done) return fail("cannot read the cluster", done.error());
  return inventory;
}

}  // namespace trimtab::report
