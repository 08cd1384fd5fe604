#include "planner/pool.h"

#include <fmt/core.h>

#include "base/quantity.h"

namespace trimtab::planner {
namespace {

constexpr int kNoNodeLimit = 65536;

Result<> resolveSlice(Pool& pool) {
  if (pool.family() == api::Family::Gpu) {
    if (pool.topology.empty()) return {};
    return fail("spec.topology is for TPUs only; remove it");
  }
  const Chip* chip = findChip(pool.accelerator);
  if (pool.topology.empty()) {
    if (chip != nullptr) pool.topology = singleHostTopology(*chip, pool.chipsPerNode);
    return {};
  }
  const int chips = api::chipsInTopology(pool.topology).value_or(1);
  if (chips % pool.chipsPerNode != 0 ||
      (chip != nullptr && !offersTopology(*chip, pool.chipsPerNode, pool.topology))) {
    return fail(fmt::format(
        "GKE has no {} slice of {} with {} chips a node; correct spec.topology or spec.machineType",
        pool.topology, pool.accelerator, pool.chipsPerNode));
  }
  if (chips == pool.chipsPerNode) return {};
  pool.sliceHosts = chips / pool.chipsPerNode;
  pool.maxNodes = pool.spec.maxNodes.value_or(pool.sliceHosts);
  if (pool.maxNodes == pool.sliceHosts || pool.maxNodes == 0) return {};
  return fail(
      fmt::format("a {} pool is one slice of exactly {} nodes; set spec.maxNodes to that, or remove it",
                  pool.topology, pool.sliceHosts));
}

void resolvePrice(Pool& pool, const Machine* machine) {
  const bool listed =
      machine != nullptr && machine->accelerator == pool.accelerator && machine->chips == pool.chipsPerNode;
  if (listed) {
    pool.price = listPrice(*machine, pool.spec.region, pool.spec.capacity);
    if (const auto onDemand = listPrice(*machine, pool.spec.region, api::Capacity::OnDemand)) {
      pool.onDemandListPrice = onDemand->node;
    }
  } else {
    pool.price = fail("the catalog does not list this machine");
  }
  if (pool.spec.nodeHourly) pool.price = Price{*pool.spec.nodeHourly, "spec.nodeHourlyUSD"};
  if (!pool.price)
    pool.price.error().message += fmt::format("; set spec.nodeHourlyUSD on AcceleratorPool {}", pool.name);
}

// A pool that does not name a GKE node pool is elsewhere, and has only the labels it lists.
void addGkeLabels(Pool& pool) {
  if (!pool.selector.contains(api::kNodePoolLabel)) return;
  const bool tpu = pool.family() == api::Family::Tpu;
  pool.selector.emplace(tpu ? "cloud.google.com/gke-tpu-accelerator" : "cloud.google.com/gke-accelerator",
                        pool.accelerator);
  if (!pool.topology.empty()) pool.selector.emplace("cloud.google.com/gke-tpu-topology", pool.topology);
  if (pool.spec.capacity == api::Capacity::Spot &&
      !pool.selector.contains("cloud.google.com/gke-preemptible")) {
    pool.selector.emplace("cloud.google.com/gke-spot", "true");
  }
  if (!pool.spec.machineType.empty())
    pool.nodeLabels["node.kubernetes.io/instance-type"] = pool.spec.machineType;
  if (!pool.spec.region.empty()) pool.nodeLabels["topology.kubernetes.io/region"] = pool.spec.region;
  pool.absentLabels = {tpu ? "cloud.google.com/gke-accelerator" : "cloud.google.com/gke-tpu-accelerator"};
  if (pool.spec.capacity != api::Capacity::Spot) pool.absentLabels.emplace_back("cloud.google.com/gke-spot");
}

}  // namespace

HourlyRate Pool::rateFor(int chips) const {
  return price ? price->node * (static_cast<double>(chips) / chipsPerNode) : HourlyRate{};
}

Pool resolvePool(const api::AcceleratorPool& resource) {
  const api::PoolSpec& spec = resource.spec;
  const Machine* machine = findMachine(spec.machineType);
  Pool pool{.name = resource.meta.name,
            .labels = resource.meta.labels,
            .spec = spec,
            .accelerator = spec.accelerator,
            .chipsPerNode = spec.chipsPerNode.value_or(machine != nullptr ? machine->chips : 1),
            .topology = spec.topology,
            .maxNodes = spec.maxNodes.value_or(kNoNodeLimit),
            .selector = spec.nodeSelector};
  if (machine != nullptr && pool.accelerator.empty()) pool.accelerator = machine->accelerator;
  resolvePrice(pool, machine);

  if (!resource.errors.empty()) {
    pool.problem = resource.errors.front().path + ": " + resource.errors.front().message;
  } else if (machine == nullptr && (spec.accelerator.empty() || !spec.chipsPerNode)) {
    pool.problem = fmt::format(
        "the catalog has no machine type \"{}\"; correct spec.machineType, or set spec.accelerator and "
        "spec.chipsPerNode",
        spec.machineType);
  } else if (const auto slice = resolveSlice(pool); !slice) {
    pool.problem = slice.error().message;
  }
  addGkeLabels(pool);
  for (const auto& [key, value] : pool.selector) pool.nodeLabels[key] = value;
  pool.zones = zonesOf(resource);
  if (machine != nullptr)
    pool.host = api::Requests{static_cast<double>(machine->cpus), machine->memoryGiB * kGibibyte};
  return pool;
}

std::vector<std::string> zonesOf(const api::AcceleratorPool& resource) {
  const std::string zone = valueOf(resource.spec.nodeSelector, api::kZoneLabel);
  return zone.empty() ? resource.status.zones : std::vector{zone};
}

}  // namespace trimtab::planner
