#include "core/planner/pod_fit.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace trimtab::planner {
namespace {

// A persistent disk's node affinity uses the second of these labels.
constexpr std::array<std::string_view, 2> kZoneKeys{api::kZoneLabel, "topology.gke.io/zone"};

bool isZoneKey(const std::string& key) { return std::ranges::count(kZoneKeys, key) > 0; }

std::vector<std::string> zonesNamedBy(const api::Demand& demand) {
  std::vector<std::string> zones;
  for (const api::NodeRule& rule : demand.nodeRules) {
    for (const api::LabelSelector& selector : rule.anyOf) {
      for (const auto& [key, value] : selector.matchLabels) {
        if (isZoneKey(key)) zones.push_back(value);
      }
      for (const auto& wanted : selector.matchExpressions) {
        if (isZoneKey(wanted.key) && wanted.relation == api::SelectorOperator::In)
          zones.insert(zones.end(), wanted.values.begin(), wanted.values.end());
      }
    }
  }
  return zones;
}

const api::NodeRule* brokenByNewNode(const api::Demand& demand, const Pool& pool, const Labels* example,
                                     const std::string& zone) {
  Labels labels = example != nullptr ? *example : pool.nodeLabels;
  labels[api::kNodeNameKey] = labels["kubernetes.io/hostname"] = "(new)";
  for (const std::string_view key : kZoneKeys) labels[std::string(key)] = zone;
  const auto unknown = [&](const std::string& key) {
    if (isZoneKey(key)) return zone.empty();
    return example == nullptr && !labels.contains(key) && std::ranges::count(pool.absentLabels, key) == 0;
  };
  const auto mayMatch = [&](api::LabelSelector selector) {
    std::erase_if(selector.matchLabels, [&](const auto& each) { return unknown(each.first); });
    std::erase_if(selector.matchExpressions, [&](const auto& each) { return unknown(each.key); });
    return selector.matches(labels);
  };
  const auto broken = std::ranges::find_if(demand.nodeRules, [&](const api::NodeRule& rule) {
    return std::ranges::none_of(rule.anyOf, mayMatch);
  });
  return broken == demand.nodeRules.end() ? nullptr : &*broken;
}

// A rule that names nodes can be met only by nodes that exist, which the snapshot knows.
bool namesNodes(const api::NodeRule& rule) {
  const auto isName = [](const std::string& key) {
    return key == api::kNodeNameKey || key == "kubernetes.io/hostname";
  };
  return std::ranges::any_of(rule.anyOf, [&](const api::LabelSelector& selector) {
    return std::ranges::any_of(selector.matchLabels, [&](const auto& each) { return isName(each.first); }) ||
           std::ranges::any_of(selector.matchExpressions, [&](const auto& each) { return isName(each.key); });
  });
}

// GKE taints Arm nodes, because an image that was not built for them crashes there.
bool mayRunOn(const std::string& architecture, const api::Demand& demand, const Pool& pool) {
  if (architecture != "arm64" || !pool.isGke()) return true;
  const auto tolerates = [](const api::Toleration& each) {
    return each.tolerates({api::kArchitectureLabel, "arm64", "NoSchedule"});
  };
  return std::ranges::any_of(demand.tolerations, tolerates) ||
         std::ranges::any_of(pool.spec.tolerations, tolerates);
}

api::Requests withInjected(const api::TrainingJob& job, api::Requests requests) {
  if (job.status.injected) return requests + *job.status.injected;
  return requests;
}

}  // namespace

api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator) {
  api::Demand demand = job.spec.needsOn(accelerator).demand;
  demand.requests = withInjected(job, std::move(demand.requests));
  return demand;
}

const api::NodeRule* brokenRule(const api::Demand& demand, const Labels& labels) {
  const auto broken = std::ranges::find_if(demand.nodeRules, [&](const api::NodeRule& rule) {
    return std::ranges::none_of(rule.anyOf,
                                [&](const api::LabelSelector& each) { return each.matches(labels); });
  });
  return broken == demand.nodeRules.end() ? nullptr : &*broken;
}

Result<std::vector<std::string>> zonesForNewNode(const api::Demand& demand, const Pool& pool,
                                                 const Labels* example) {
  if (demand.nodeRules.empty()) return std::vector<std::string>{""};
  std::vector<std::string> zones = pool.zones.empty() ? zonesNamedBy(demand) : pool.zones;
  if (zones.empty()) zones = {""};
  const api::NodeRule* broken = brokenByNewNode(demand, pool, example, zones.front());
  const auto unsuited = std::erase_if(zones, [&](const std::string& zone) {
    return brokenByNewNode(demand, pool, example, zone) != nullptr;
  });
  if (zones.empty()) return fail("its nodes do not match " + broken->source);
  return unsuited == 0 && !pool.zones.empty() ? std::vector<std::string>{""} : zones;
}

Result<> checkPodFit(const api::TrainingJob& job, const Pool& pool) {
  const api::PodNeeds& needs = job.spec.needsOn(pool.accelerator);
  if (!needs.ephemeralVolume.empty()) {
    return fail(
        fmt::format("spec.checkpoint.path is on volume {}, an emptyDir or ephemeral one that ends with its "
                    "pod; use a bucket or a PersistentVolumeClaim",
                    needs.ephemeralVolume));
  }
  for (const api::Family other : {api::Family::Gpu, api::Family::Tpu}) {
    if (other == pool.family() || needs.otherChips(other) == api::PodChips{}) continue;
    return fail(fmt::format(
        "a container beside the trainer asks for {}, which these nodes lack; change that in spec.overrides",
        api::resourceOf(other)));
  }
  if (!mayRunOn(valueOf(pool.nodeLabels, api::kArchitectureLabel), needs.demand, pool))
    return fail(
        "its nodes have Arm CPUs; if the image is built for them, tolerate the taint "
        "kubernetes.io/arch=arm64:NoSchedule in the template");
  const api::Requests requests = withInjected(job, needs.demand.requests);
  if (pool.host && (requests.cpus >= pool.host->cpus || requests.memoryBytes >= pool.host->memoryBytes ||
                    !requests.fitsIn(*pool.allocatable))) {
    return fail(fmt::format(
        "the pod requests {}{}, and a {} has {}, {}; lower the template's resources", describe(requests),
        job.status.injected ? " (status.injected included)" : "", pool.spec.machineType, describe(*pool.host),
        pool.isGke() ? fmt::format("of which GKE leaves {} for pods", describe(*pool.allocatable))
                     : "some of which the node keeps"));
  }
  if (std::ranges::all_of(needs.demand.nodeRules, namesNodes)) return {};
  api::Demand demand = needs.demand;
  std::erase_if(demand.nodeRules, namesNodes);
  return outcomeOf(zonesForNewNode(demand, pool));
}

}  // namespace trimtab::planner
