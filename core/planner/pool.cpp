#include "core/planner/pool.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "core/planner/allocatable.h"
#include "core/planner/billing_prices.h"

namespace trimtab::planner {
namespace {

constexpr int kNoNodeLimit = 65536;

Result<> resolveSlice(Pool& pool) {
  if (pool.family() != api::Family::Tpu) {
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

void resolvePrice(Pool& pool, const Machine* machine, const std::optional<api::BillingPrice>& billed) {
  const bool listed =
      machine != nullptr && machine->accelerator == pool.accelerator && machine->chips == pool.chipsPerNode;
  if (listed) {
    pool.price = listPrice(*machine, pool.spec.region, pool.spec.capacity);
    if (billed && billed->subject == billingSubject(pool.spec))
      pool.price = Price{billed->nodeHourly, "Cloud Billing Catalog, " + billed->date, billed->date};
    if (const auto onDemand = listPrice(*machine, pool.spec.region, api::Capacity::OnDemand)) {
      pool.onDemandListPrice = onDemand->node;
    }
  } else {
    pool.price = fail("the catalog does not list this machine");
  }
  if (pool.spec.nodeHourly) pool.price = Price{*pool.spec.nodeHourly, "spec.nodeHourlyUSD"};
  if (const double percent = pool.spec.discountPercent; pool.price && percent > 0) {
    pool.price->node = pool.price->node * (1 - percent / 100);
    pool.price->source += fmt::format(", less {}%", percent);
  }
  if (!pool.price)
    pool.price.error().message += fmt::format("; set spec.nodeHourlyUSD on AcceleratorPool {}", pool.name);
}

// A pool that does not name a GKE node pool is elsewhere, and has only the labels it lists.
void addGkeLabels(Pool& pool, std::optional<api::Provisioning> shown) {
  if (!pool.isGke()) return;
  for (const auto& [family, label] :
       {std::pair{api::Family::Gpu, api::kGpuLabel}, {api::Family::Tpu, api::kTpuLabel}}) {
    if (pool.family() == family) {
      pool.selector.emplace(label, pool.accelerator);
    } else {
      pool.absentLabels.emplace_back(label);
    }
  }
  if (!pool.topology.empty()) pool.selector.emplace(api::kTopologyLabel, pool.topology);
  if (pool.spec.capacity == api::Capacity::Spot && !pool.selector.contains(api::kPreemptibleLabel))
    pool.selector.emplace(shown == api::Provisioning::Preemptible ? api::kPreemptibleLabel : api::kSpotLabel,
                          "true");

  if (!pool.spec.machineType.empty()) pool.nodeLabels[api::kMachineTypeLabel] = pool.spec.machineType;
  if (!pool.spec.region.empty()) pool.nodeLabels[api::kRegionLabel] = pool.spec.region;

  if (pool.spec.capacity != api::Capacity::Spot) pool.absentLabels.emplace_back(api::kSpotLabel);
}

api::Capacity trueCapacity(api::Capacity stated, std::optional<api::Provisioning> shown) {
  if (!shown) return stated;
  if (shown != api::Provisioning::Standard) return api::Capacity::Spot;
  return stated == api::Capacity::Spot ? api::Capacity::OnDemand : stated;
}

std::vector<std::string> zonesOf(const api::AcceleratorPool& resource) {
  const std::string zone = valueOf(resource.spec.nodeSelector, api::kZoneLabel);
  if (!zone.empty()) return {zone};
  return resource.spec.zones.empty() ? resource.status.zones : resource.spec.zones;
}

}  // namespace

HourlyRate Pool::rateFor(int chips) const {
  return price ? price->node * (static_cast<double>(chips) / chipsPerNode) : HourlyRate{};
}

std::pair<double, double> Pool::vcpusOf(const api::Requests& requests) const {
  if (!host) return {requests.cpus, requests.cpus};
  return std::minmax(
      {requests.cpus / host->cpus * chipsPerNode, requests.memoryBytes / host->memoryBytes * chipsPerNode});
}

Pool resolvePool(const api::AcceleratorPool& resource, const CapacityTraits& traits) {
  const api::PoolSpec& spec = resource.spec;
  const Machine* machine = findMachine(spec.machineType);
  Pool pool{.name = resource.meta.name,
            .labels = resource.meta.labels,
            .spec = spec,
            .traits = traits,
            .accelerator = spec.accelerator,
            .chipsPerNode = spec.chipsPerNode.value_or(machine != nullptr ? machine->chips : 1),
            .topology = spec.topology,
            .maxNodes = spec.maxNodes.value_or(kNoNodeLimit),
            .selector = spec.nodeSelector};
  if (machine != nullptr && pool.accelerator.empty()) pool.accelerator = machine->accelerator;
  if (machine != nullptr && pool.isCpu()) pool.chipsPerNode = spec.chipsPerNode.value_or(machine->cpus);
  pool.spec.capacity = trueCapacity(spec.capacity, resource.status.provisioning);
  resolvePrice(pool, machine, resource.status.billingPrice);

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
  addGkeLabels(pool, resource.status.provisioning);
  for (const auto& [key, value] : pool.selector) pool.nodeLabels[key] = value;
  pool.zones = zonesOf(resource);
  pool.deleting = resource.meta.deleted.has_value();
  if (machine == nullptr) return pool;
  pool.host = api::Requests{static_cast<double>(machine->cpus), machine->memoryGiB * kGibibyte};
  pool.allocatable = pool.isGke() ? allocatableOnGke(*pool.host) : pool.host;
  return pool;
}

bool Pool::selects(const Labels& node) const {
  return std::ranges::all_of(selector, [&](const auto& wanted) {
    const bool ofCapacity = wanted.first == api::kSpotLabel || wanted.first == api::kPreemptibleLabel;
    const auto found = node.find(wanted.first);
    return (found != node.end() && found->second == wanted.second) ||
           (ofCapacity && !spec.nodeSelector.contains(wanted.first));
  });
}

// GKE adds some of these itself, but never the one for spot.
std::vector<api::Toleration> Pool::tolerations() const {
  std::vector<api::Toleration> all;
  if (!isCpu()) all.push_back({api::resourceOf(family()), "Exists", "", "NoSchedule"});
  if (spec.capacity == api::Capacity::Spot) {
    all.push_back({selector.contains(api::kPreemptibleLabel) ? api::kPreemptibleLabel : api::kSpotLabel,
                   "Exists", "", "NoSchedule"});
  }
  all.insert(all.end(), spec.tolerations.begin(), spec.tolerations.end());
  return all;
}

void checkOverlap(Pool& older, Pool& newer, bool shareANode) {
  const Labels& first = older.spec.nodeSelector;
  const Labels& second = newer.spec.nodeSelector;
  // The cloud sizes a node pool as a whole, however its nodes are divided up here.
  const bool sizedTogether = older.isGke() &&
                             valueOf(first, api::kNodePoolLabel) == valueOf(second, api::kNodePoolLabel) &&
                             (older.traits.resizesNodePool || newer.traits.resizesNodePool);
  if (!shareANode && !sizedTogether && !hasAll(first, second) && !hasAll(second, first)) return;
  older.overlaps = newer.name;
  newer.overlaps = older.name;
  if (newer.problem.empty()) {
    newer.problem = fmt::format(
        "it overlaps the older AcceleratorPool {}; delete one, or change spec.nodeSelector", older.name);
  }
}

}  // namespace trimtab::planner
