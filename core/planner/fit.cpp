#include "core/planner/fit.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "core/planner/catalog.h"
#include "core/planner/distance.h"
#include "core/planner/pod_fit.h"

namespace trimtab::planner {
namespace {

using api::Family;

// This only bounds the search for a size that holds the model.
constexpr int kMaxChips = 65536;
// No node has more chips than this.
constexpr int kMaxSidecarChips = 1024;
// A message quotes this much of a list.
constexpr std::size_t kMaxListBytes = 100;

const api::ChipRequest& requestOf(const api::JobSpec& spec, Family family) {
  static const api::ChipRequest kNone;
  return spec.request(family) ? *spec.request(family) : kNone;
}

// Returns the most chips that one pod's trainer gets. A TPU host is taken whole, so its containers divide it.
int trainerChipsPerNode(const api::JobSpec& spec, const Pool& pool) {
  if (pool.family() == Family::Gpu && spec.gpu) return spec.gpu->chipsPerNode.value_or(pool.chipsPerNode);
  const int left = pool.chipsPerNode - spec.needsOn(pool.accelerator).otherChips(pool.family()).lasting;
  return left > 0 ? left : pool.chipsPerNode;
}

// On TPUs a job takes the whole slice. On CPUs it pays for whole vCPUs, by the larger of its two requests.
int onlySize(const api::TrainingJob& job, const Pool& pool) {
  if (!pool.isCpu()) return std::max(1, pool.sliceHosts) * trainerChipsPerNode(job.spec, pool);
  constexpr double kRounding = 1e-6;
  const double vcpus = pool.vcpusOf(demandOf(job, pool.accelerator).requests).second;
  return static_cast<int>(std::clamp<double>(std::ceil(vcpus - kRounding), 1, kMaxChips));
}

// JAX takes three quarters of a GPU at once and TensorFlow nearly all, whatever they need.
bool looksPreallocated(double share) { return (share > 0.73 && share < 0.8) || share > 0.88; }

std::optional<int> settledChips(const api::TrainingJob& job, Family family) {
  const auto& request = job.spec.request(family);
  if (request && request->chips) return request->chips;
  if (!job.status.origin || family == Family::Cpu) return std::nullopt;
  const auto first = family == Family::Gpu ? job.status.origin->gpuChips : job.status.origin->tpuChips;
  // An edit may have set a chipsPerNode that the first size cannot be made of.
  return request && first.value_or(0) % request->chipsPerNode.value_or(1) != 0 ? std::nullopt : first;
}

std::vector<int> allowedSizes(const api::TrainingJob& job, const Pool& pool) {
  const api::ChipRequest& request = requestOf(job.spec, pool.family());
  const int asked = askedChips(job, pool);
  const int minimum = request.minChips.value_or(std::min(asked, request.maxChips.value_or(asked)));
  const int maximum = request.maxChips.value_or(std::max(asked, minimum));
  int size = asked;
  while (size % 2 == 0) size /= 2;
  std::vector<int> sizes;
  for (; size <= maximum; size *= 2) {
    if (size >= minimum && size % request.chipsPerNode.value_or(1) == 0) sizes.push_back(size);
  }
  return sizes;
}

Result<> checkKind(const api::JobSpec& spec, const Pool& pool) {
  const char* family = api::nameOf(pool.family());
  const auto& request = spec.request(pool.family());
  if (!request) return fail(fmt::format("the job has no spec.{}", family));
  if (!request->types.empty() && std::ranges::count(request->types, pool.accelerator) == 0) {
    const auto shortened = std::ranges::find_if(request->types, [&](const std::string& type) {
      return findChip(type) == nullptr && pool.accelerator.str().find(type) != std::string::npos;
    });
    return fail(fmt::format("{} is not in spec.{}.types{}", pool.accelerator, family,
                            shortened == request->types.end()
                                ? ""
                                : fmt::format("; write it in full, in place of \"{}\"", *shortened)));
  }
  if (!request->topology.empty() && request->topology != pool.topology) {
    return fail(fmt::format("the slice is {}, not spec.tpu.topology {}", pool.topology, request->topology));
  }
  if (!spec.allowsCluster(pool.spec.cluster))
    return fail(fmt::format("it is in cluster {}, which is not in spec.clusters", pool.spec.cluster));
  if (!spec.poolSelector.matches(pool.labels)) return fail("its labels do not match spec.poolSelector");
  if (!spec.pools.empty() && std::ranges::count(spec.pools, pool.name) == 0)
    return fail(fmt::format("it is not in spec.pools ({})", shorten(join(spec.pools, ", "), kMaxListBytes)));
  return {};
}

Result<> checkChoices(const api::TrainingJob& job, const Pool& pool) {
  if (auto kind = checkKind(job.spec, pool); !kind) return kind;
  if (auto reach = checkCheckpointReach(job, pool.spec.cluster); !reach) return reach;
  const auto& origin = job.status.origin;
  if (origin && job.spec.checkpoint && !job.spec.checkpoint->portable && !pool.isCpu() &&
      api::familyOf(origin->accelerator) != pool.family()) {
    return fail(fmt::format("the checkpoint was written on {}, and spec.checkpoint.portable is not set",
                            origin->accelerator));
  }
  const Chip* chip = findChip(pool.accelerator);
  const auto precision = job.spec.model.precision;
  if (chip != nullptr && ((precision == api::Precision::Bf16 && !chip->hasBf16) ||
                          (precision == api::Precision::Fp8 && !chip->hasFp8))) {
    return fail(
        fmt::format("{} has no {} (spec.model.precision)", pool.accelerator, api::nameOf(*precision)));
  }
  return {};
}

std::string memoryIn(const Shape& shape) {
  return fmt::format("{} × {} {} {:.0f} GiB", shape.chips, shape.accelerator,
                     shape.chips == 1 ? "has" : "have", memoryOf(shape) / kGibibyte);
}

Result<> checkSize(const api::TrainingJob& job, const Pool& pool, int chips) {
  const api::JobSpec& spec = job.spec;
  const char* family = api::nameOf(pool.family());
  if (pool.isCpu()) {
    if (chips <= pool.chipsPerNode && pool.maxNodes > 0) return {};
    return fail(pool.maxNodes == 0
                    ? "the pool's maxNodes is 0"
                    : fmt::format("the pod requests {}, and a node has {}; lower the template's resources",
                                  counted(chips, "vCPU"), pool.chipsPerNode));
  }
  const Shape shape{pool.accelerator, chips};
  const double memory = memoryOf(shape);
  if (memory / kGibibyte <= job.status.outOfMemoryGiB) {
    return fail(fmt::format("the trainer ran out of memory with {:.0f} GiB, and {}; raise spec.{}.maxChips",
                            *job.status.outOfMemoryGiB, memoryIn(shape), family));
  }
  // A size that the user named is tried unless it certainly cannot fit.
  const MemoryNeed need = memoryNeeded(job, chips);
  if (memory < (spec.request(pool.family())->chips == chips ? need.minimum : need.likely)) {
    const bool longSequences = memory >= need.minimum - need.activations && need.activations > 0;
    return fail(fmt::format(
        "the model needs {:.0f} GiB of memory{}, and {}; raise spec.{}.chips or set spec.model.memory",
        need.likely / kGibibyte,
        longSequences
            ? fmt::format(" with the activations of {:.0f}-token sequences", *sequenceLength(spec.work))
            : "",
        memoryIn(shape), family));
  }
  if (spec.work.globalBatchSize && *spec.work.globalBatchSize % chips != 0) {
    return fail(fmt::format("{} chips do not divide spec.work.globalBatchSize {}", chips,
                            *spec.work.globalBatchSize));
  }
  const api::Placement placement = placementOf(job, pool, chips);
  const int nodes = placement.nodes;
  if (const int each = trainerChipsPerNode(spec, pool); each > pool.chipsPerNode)
    return fail(fmt::format("spec.gpu.chipsPerNode is {}, and a node has {}", each,
                            counted(pool.chipsPerNode, "chip")));
  if (placement.chipsPerPod() > pool.chipsPerNode) {
    return fail(
        fmt::format("each pod needs {} for the trainer and {} more for its other containers, and a node has "
                    "{}; lower their limits",
                    counted(placement.trainerChips(), "chip"), placement.sidecarChips, pool.chipsPerNode));
  }
  if (chips % nodes != 0) {
    return fail(fmt::format("{} chips do not spread evenly over {} nodes; ask for a multiple of {}", chips,
                            nodes, pool.chipsPerNode));
  }
  if (nodes > pool.maxNodes) {
    return fail(fmt::format("{} need {}, and the pool's maxNodes is {}", counted(chips, "chip"),
                            counted(nodes, "node"), pool.maxNodes));
  }
  if (const auto limit = pool.spec.maxNodesPerZone; limit && nodes / placement.slices() > *limit) {
    return fail(fmt::format("{} need {} in one zone, and the pool's maxNodesPerZone is {}",
                            counted(chips, "chip"), counted(nodes, "node"), *limit));
  }
  return {};
}

}  // namespace

double memoryOf(const Shape& shape) {
  const Chip* chip = findChip(shape.accelerator);
  return chip == nullptr ? std::numeric_limits<double>::infinity()
                         : chip->memoryGiB * kGibibyte * shape.chips;
}

MemoryNeed memoryNeeded(const api::TrainingJob& job, int chips) {
  // Memory is sampled, so its true peak is taken to be this much higher.
  constexpr double kHeadroom = 1.2;
  MemoryNeed need = expectedMemory(job.spec, chips);
  for (const api::Measurement& each : job.status.measurements) {
    const double held = memoryOf({each.accelerator, each.chips});
    const bool telling = each.memory > 0 && !looksPreallocated(*each.memory) && !job.spec.model.memoryBytes;
    need.likely = std::min(need.likely, telling ? held * std::min(1.0, *each.memory * kHeadroom) : held);
  }
  need.minimum = std::min(need.minimum, need.likely);
  if (job.status.outOfMemoryGiB)
    need.likely = std::max(need.likely, *job.status.outOfMemoryGiB * kGibibyte + 1);
  return need;
}

bool isChosenKind(const api::JobSpec& spec, const Pool& pool) { return checkKind(spec, pool).has_value(); }

int askedChips(const api::TrainingJob& job, const Pool& pool) {
  if (const auto settled = settledChips(job, pool.family())) return *settled;
  if (pool.family() != Family::Gpu) return onlySize(job, pool);
  const api::ChipRequest& request = requestOf(job.spec, Family::Gpu);
  const int each = request.chipsPerNode.value_or(1);
  int chips = (request.minChips.value_or(1) + each - 1) / each * each;
  while (memoryOf({pool.accelerator, chips}) < memoryNeeded(job, chips).likely &&
         chips * 2 <= request.maxChips.value_or(kMaxChips))
    chips *= 2;
  return chips;
}

std::vector<int> sizesToConsider(const api::TrainingJob& job, const Pool& pool) {
  if (pool.family() != Family::Gpu) return {onlySize(job, pool)};
  auto sizes = allowedSizes(job, pool);
  const int asked = askedChips(job, pool);
  const bool hasOthers = sizes.size() != 1 || sizes.front() != asked;
  if (hasOthers && (sizes.empty() || !checkChoices(job, pool))) sizes = {asked};
  return sizes;
}

api::Placement placementIn(const Pool& pool, int chips, const api::PodChips& others, int chipsPerPod) {
  const int each = chipsPerPod > 0 ? chipsPerPod : pool.chipsPerNode;
  api::Placement placement{.pool = pool.name,
                           .accelerator = pool.accelerator,
                           .chips = chips,
                           .nodes = pool.isCpu() ? 1 : (chips + each - 1) / each,
                           .capacity = pool.spec.capacity,
                           .otherSlices = pool.otherSlices,
                           .cluster = pool.spec.cluster};
  // More than a node has is ruled out anyway, and the bound keeps the sums small.
  placement.sidecarChips =
      std::min(std::max(others.lasting, others.initPeak - placement.trainerChips()), kMaxSidecarChips);
  placement.hourly = pool.rateFor(placement.heldChips());
  return placement;
}

api::Placement placementOf(const api::TrainingJob& job, const Pool& pool, int chips) {
  return placementIn(pool, chips, job.spec.needsOn(pool.accelerator).otherChips(pool.family()),
                     trainerChipsPerNode(job.spec, pool));
}

Result<> checkEditableLimits(const api::TrainingJob& job, const Pool& pool, int chips) {
  const auto refusing = pool.spec.capacity == api::Capacity::Spot ? api::CapacityPolicy::OnDemand
                                                                  : api::CapacityPolicy::SpotOnly;
  if (job.spec.capacity == refusing) {
    return fail(fmt::format("the pool is {}, and spec.capacity is {}", api::nameOf(pool.spec.capacity),
                            api::nameOf(refusing)));
  }
  if (const auto maximum = job.spec.goal.maxHourly) {
    const api::Placement placement = placementOf(job, pool, chips);
    if (placement.hourly > *maximum) {
      return fail(fmt::format("it costs {}{}, and spec.goal.maxHourlyUSD is {}", formatRate(placement.hourly),
                              placement.sidecarChips > 0 ? " with the chips of its other containers" : "",
                              formatRate(*maximum)));
    }
  }
  if (!pool.isCpu() && std::ranges::count(allowedSizes(job, pool), chips) == 0) {
    return fail(fmt::format("{} is not a size that spec.{} allows; see its chips, minChips and maxChips",
                            counted(chips, "chip"), api::nameOf(pool.family())));
  }
  return {};
}

bool stillAllows(const api::TrainingJob& job, const Pool& pool, const api::Placement& placement) {
  if (!isChosenKind(job.spec, pool)) return false;
  const api::ChipRequest& request = *job.spec.request(pool.family());
  const int slices = pool.family() == Family::Tpu ? request.slices : 1;
  return slices == placement.slices() &&
         request.chipsPerNode.value_or(placement.trainerChips()) == placement.trainerChips() &&
         (!request.chips || std::ranges::count(allowedSizes(job, pool), placement.chips) > 0);
}

Result<> checkFit(const api::TrainingJob& job, const Pool& pool, int chips) {
  if (!pool.problem.empty()) return fail(pool.problem);
  if (auto chosen = checkChoices(job, pool); !chosen) return chosen;
  if (auto suited = checkPodFit(job, pool); !suited) return suited;
  if (auto allowed = checkEditableLimits(job, pool, chips); !allowed) return allowed;
  return checkSize(job, pool, chips);
}

}  // namespace trimtab::planner
