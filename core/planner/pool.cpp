#include "core/planner/pool.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "core/planner/allocatable.h"
#include "core/planner/billing_prices.h"

namespace trimtab::planner {
namespace {

constexpr int kNoNodeLimit = 65536;
// GKE tries for flex-start nodes for 15 minutes, and they then have to boot.
constexpr Duration kFlexStartTry = 20min;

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
        "GKE has no {} slice of {} with {} chips per node; correct spec.topology or spec.machineType",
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
    // Only a reservation in calendar mode has an end.
    if (auto calendar = calendarPrice(*machine, pool.spec.region); calendar && pool.spec.reservation.endTime)
      pool.price = std::move(calendar);
    if (const auto onDemand = listPrice(*machine, pool.spec.region, api::Capacity::OnDemand)) {
      pool.onDemandListPrice = onDemand->node;
    }
  } else {
    pool.price = fail("the catalog does not list this machine" +
                      (pool.spec.machineType.empty() ? "" : ", " + pool.spec.machineType));
  }
  if (pool.spec.nodeHourly) pool.price = Price{*pool.spec.nodeHourly, "spec.nodeHourlyUSD"};
  if (const double percent = pool.spec.discountPercent; pool.price && percent > 0) {
    pool.price->node = pool.price->node * (1 - percent / 100);
    pool.price->source += fmt::format(", less {}%", percent);
  }
  if (!pool.price)
    pool.price.error().message += fmt::format("; set spec.nodeHourlyUSD on AcceleratorPool {}", pool.name);
}

// The label by which GKE tells nodes of this capacity from on-demand ones, or null.
const char* capacityLabelOf(const Pool& pool, std::optional<api::Provisioning> shown) {
  if (pool.isFlexStart()) return pool.spec.queuedProvisioning ? nullptr : api::kFlexStartLabel;
  if (pool.spec.capacity != api::Capacity::Spot || pool.selector.contains(api::kPreemptibleLabel))
    return nullptr;
  return shown == api::Provisioning::Preemptible ? api::kPreemptibleLabel : api::kSpotLabel;
}

// A pool that names no GKE node pool or class is elsewhere, and has only the labels it lists.
void addGkeLabels(Pool& pool, std::optional<api::Provisioning> shown) {
  if (!pool.isGke()) return;
  // GKE refuses a pod that selects a ComputeClass together with any of these, apart from a TPU's two.
  Labels& selected = pool.spec.computeClass.empty() ? pool.selector : pool.nodeLabels;
  for (const auto& [family, label] :
       {std::pair{api::Family::Gpu, api::kGpuLabel}, {api::Family::Tpu, api::kTpuLabel}}) {
    if (pool.family() == family) {
      (family == api::Family::Tpu ? pool.selector : selected).emplace(label, pool.accelerator);
    } else {
      pool.absentLabels.emplace_back(label);
    }
  }
  if (!pool.topology.empty()) pool.selector.emplace(api::kTopologyLabel, pool.topology);
  if (const char* label = capacityLabelOf(pool, shown)) selected.emplace(label, "true");

  if (!pool.spec.machineType.empty()) pool.nodeLabels[api::kMachineTypeLabel] = pool.spec.machineType;
  if (!pool.spec.region.empty()) pool.nodeLabels[api::kRegionLabel] = pool.spec.region;

  if (pool.spec.capacity != api::Capacity::Spot) pool.absentLabels.emplace_back(api::kSpotLabel);
}

void addReservationLabels(Pool& pool) {
  const api::CloudReservation& reservation = pool.spec.reservation;
  if (reservation.name.empty()) return;
  pool.selector.emplace("cloud.google.com/reservation-name", reservation.name);
  pool.selector.emplace("cloud.google.com/reservation-affinity", "specific");
  if (!reservation.project.empty())
    pool.selector.emplace("cloud.google.com/reservation-project", reservation.project);
}

// Left to itself, Karpenter picks any machine and capacity that its NodePool allows, whatever the pool's
// price.
void addKarpenterLabels(Pool& pool) {
  if (pool.spec.karpenterPool().empty() || !pool.traits.unpinned) return;
  if (!pool.spec.machineType.empty()) pool.selector.emplace(api::kMachineTypeLabel, pool.spec.machineType);
  // Karpenter labels a reserved node on-demand unless its NodeClass names the reservation.
  if (pool.spec.capacity != api::Capacity::Reserved)
    pool.selector.emplace(api::kKarpenterCapacityLabel,
                          pool.spec.capacity == api::Capacity::Spot ? "spot" : "on-demand");
}

api::Capacity trueCapacity(const api::PoolSpec& spec, std::optional<api::Provisioning> shown) {
  if (!shown || spec.queuedProvisioning) return spec.capacity;
  const bool standard = shown == api::Provisioning::Standard;
  return standard && spec.capacity == api::Capacity::Reserved ? spec.capacity : api::capacityOf(*shown);
}

// Returns the spec with what the pool's class and its nodes have shown.
api::PoolSpec correctedSpec(const api::AcceleratorPool& resource) {
  api::PoolSpec spec = resource.spec;
  const api::NodeTemplate nodes = resource.status.nodeTemplate.value_or(api::NodeTemplate{});
  if (!nodes.machineType.empty()) spec.machineType = nodes.machineType;
  if (!nodes.topology.empty()) spec.topology = nodes.topology;
  if (spec.zones.empty()) spec.zones = nodes.zones;
  if (nodes.maxRunSeconds) spec.maxRunDuration = fromSeconds(*nodes.maxRunSeconds);
  spec.capacity = nodes.capacity.value_or(trueCapacity(spec, resource.status.provisioning));
  return spec;
}

std::optional<Duration> runLimitOf(const Pool& pool, const api::AcceleratorPool& resource) {
  // A ProvisioningRequest sets the limit itself.
  if (const auto& shown = resource.status.nodeLifetime; shown && shown->seconds &&
                                                        shown->generation == resource.meta.generation &&
                                                        !pool.spec.queuedProvisioning)
    return fromSeconds(*shown->seconds);
  return pool.isFlexStart() ? pool.spec.maxRunDuration.value_or(api::kMaxFlexStartRun)
                            : pool.spec.maxRunDuration;
}

std::string problemOf(Pool& pool, const Machine* machine, const api::AcceleratorPool& resource) {
  if (!resource.errors.empty()) return resource.errors.front().path + ": " + resource.errors.front().message;
  if (resource.status.problem) return resource.status.problem->message;
  if (pool.spec.machineType == api::kUnknownMachineType && !pool.spec.karpenterPool().empty())
    return "its NodePool allows several instance types; set spec.machineType to the one to use, with "
           "spec.accelerator, "
           "spec.chipsPerNode and spec.nodeHourlyUSD";
  if (machine == nullptr && (pool.spec.accelerator.empty() || !pool.spec.chipsPerNode)) {
    if (pool.spec.machineType.empty())
      return fmt::format("the machine type of ComputeClass {} is not known yet; set spec.machineType",
                         pool.spec.computeClass);
    return fmt::format(
        "the catalog has no machine type \"{}\"; correct spec.machineType, or set spec.accelerator and "
        "spec.chipsPerNode, with spec.nodeHourlyUSD",
        pool.spec.machineType);
  }
  if (machine != nullptr && chipShareOf(*machine) < 1)
    return fmt::format(
        "a {} has only part of a GPU, and Trimtab places jobs on whole ones; use a larger machine type",
        machine->name);
  const auto slice = resolveSlice(pool);
  return slice ? "" : slice.error().message;
}

std::vector<std::string> zonesOf(const api::PoolSpec& spec, const api::PoolStatus& status) {
  const std::string zone = valueOf(spec.nodeSelector, api::kZoneLabel);
  if (!zone.empty()) return {zone};
  return spec.zones.empty() ? status.zones : spec.zones;
}

}  // namespace

HourlyRate Pool::rateFor(int chips) const {
  return price ? price->node * (static_cast<double>(chips) / chipsPerNode) : HourlyRate{};
}

Time Pool::endOfNewNode(Time now) const {
  return std::min(runLimit ? now + *runLimit : kNever, spec.reservation.endTime.value_or(kNever));
}

Duration Pool::nodeTimeout() const {
  return isFlexStart() ? std::max(spec.provisionTimeout, kFlexStartTry) : spec.provisionTimeout;
}

std::pair<double, double> Pool::vcpusOf(const api::Requests& requests) const {
  if (!host) return {requests.cpus, requests.cpus};
  return std::minmax(
      {requests.cpus / host->cpus * chipsPerNode, requests.memoryBytes / host->memoryBytes * chipsPerNode});
}

Pool resolvePool(const api::AcceleratorPool& resource, const CapacityTraits& traits) {
  const api::PoolSpec spec = correctedSpec(resource);
  const Machine* machine = findMachineWith(spec.machineType, spec.accelerator, spec.chipsPerNode);
  Pool pool{.name = resource.meta.name,
            .labels = resource.meta.labels,
            .spec = spec,
            .traits = traits,
            .accelerator = spec.accelerator,
            .chipsPerNode = spec.chipsPerNode.value_or(machine != nullptr ? machine->chips : 1),
            .topology = spec.topology,
            .maxNodes = spec.maxNodes.value_or(kNoNodeLimit),
            .selector = spec.nodeSelector};
  if (machine != nullptr && pool.accelerator.empty()) pool.accelerator = SharedText(machine->accelerator);
  if (machine != nullptr && pool.isCpu()) pool.chipsPerNode = spec.chipsPerNode.value_or(machine->cpus);
  resolvePrice(pool, machine, resource.status.billingPrice);
  pool.problem = problemOf(pool, machine, resource);
  pool.runLimit = runLimitOf(pool, resource);

  addGkeLabels(pool, resource.status.provisioning);
  addReservationLabels(pool);
  addKarpenterLabels(pool);
  for (const auto& [key, value] : pool.selector) pool.nodeLabels[key] = value;
  pool.zones = zonesOf(spec, resource.status);
  if (spec.maxNodesPerZone && !pool.zones.empty())
    pool.maxNodes = std::min(pool.maxNodes, *spec.maxNodesPerZone * static_cast<int>(pool.zones.size()));
  pool.deleting = resource.meta.deleted.has_value();
  if (machine == nullptr) return pool;
  pool.hyperdiskOnly = machine->hyperdiskOnly;
  if (machine->arm) pool.nodeLabels[api::kArchitectureLabel] = "arm64";
  pool.host = api::Requests{static_cast<double>(machine->cpus), machine->memoryGiB * kGibibyte};
  pool.allocatable = pool.isGke() ? allocatableOnGke(*pool.host) : pool.host;
  return pool;
}

bool Pool::selects(const Labels& node) const {
  return std::ranges::all_of(selector, [&](const auto& wanted) {
    const bool ofCapacity = wanted.first == api::kSpotLabel || wanted.first == api::kPreemptibleLabel ||
                            wanted.first == api::kFlexStartLabel;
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
  if (isFlexStart()) all.push_back({api::kFlexStartLabel, "Exists", "", "NoSchedule"});
  if (spec.queuedProvisioning) all.push_back({api::kQueuedLabel, "Exists", "", "NoSchedule"});
  if (!spec.computeClass.empty())
    all.push_back({api::kComputeClassLabel, "Equal", spec.computeClass, "NoSchedule"});
  all.insert(all.end(), spec.tolerations.begin(), spec.tolerations.end());
  return all;
}

void checkOverlap(Pool& older, Pool& newer, bool shareANode) {
  if (older.spec.cluster != newer.spec.cluster) return;
  // A reservation, or Karpenter's machine type and capacity, may be all that tells two pools apart.
  const auto labelsOf = [](const Pool& pool) -> const Labels& {
    return pool.isGke() ? pool.spec.nodeSelector : pool.selector;
  };
  const Labels& first = labelsOf(older);
  const Labels& second = labelsOf(newer);
  // The cloud sizes a node pool as a whole, however its nodes are divided up here.
  const bool sizedTogether = first.contains(api::kNodePoolLabel) &&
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
