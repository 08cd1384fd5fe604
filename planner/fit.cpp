#include "planner/fit.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "planner/prior.h"

namespace trimtab::planner {
namespace {

using api::Family;

constexpr int kMostChips = 65536;

int sliceChips(const Pool& pool) { return std::max(1, pool.sliceHosts) * pool.chipsPerNode; }

bool holdsModel(const api::JobSpec& spec, const Pool& pool, int chips) {
  const Chip* chip = findChip(pool.accelerator);
  return chip == nullptr || memoryNeeded(spec.model).value_or(0) <= chip->memoryGiB * kGibibyte * chips;
}

std::optional<int> settledChips(const api::TrainingJob& job, Family family) {
  const auto& request = job.spec.request(family);
  if (request && request->chips) return request->chips;
  if (!job.status.origin) return std::nullopt;
  return family == Family::Gpu ? job.status.origin->gpuChips : job.status.origin->tpuChips;
}

std::vector<int> allowedSizes(const api::TrainingJob& job, const Pool& pool) {
  const auto request = job.spec.request(pool.family()).value_or(api::ChipRequest{});
  const int asked = askedChips(job, pool);
  const int least = request.minChips.value_or(std::min(asked, request.maxChips.value_or(asked)));
  const int most = request.maxChips.value_or(std::max(asked, least));
  int size = asked;
  while (size % 2 == 0) size /= 2;
  std::vector<int> sizes;
  for (; size <= most; size *= 2) {
    if (size >= least) sizes.push_back(size);
  }
  return sizes;
}

Result<> checkChoices(const api::TrainingJob& job, const Pool& pool) {
  const char* family = api::nameOf(pool.family());
  const auto& request = job.spec.request(pool.family());
  if (!request) return fail(fmt::format("the job has no spec.{}", family));
  if (!request->types.empty() && std::ranges::count(request->types, pool.accelerator) == 0) {
    return fail(fmt::format("{} is not in spec.{}.types", pool.accelerator, family));
  }
  if (!request->topology.empty() && request->topology != pool.topology) {
    return fail(fmt::format("the slice is {}, not spec.tpu.topology {}", pool.topology, request->topology));
  }
  if (!job.spec.poolSelector.matches(pool.labels)) return fail("its labels do not match spec.poolSelector");

  const auto& origin = job.status.origin;
  if (origin && job.spec.checkpoint && !job.spec.checkpoint->portable &&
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

Result<> checkSize(const api::JobSpec& spec, const Pool& pool, int chips) {
  if (!holdsModel(spec, pool, chips)) {
    return fail(
        fmt::format("the model needs {:.0f} GiB of memory and {} here hold {:.0f}; raise spec.{}.chips or "
                    "set spec.model.memory",
                    *memoryNeeded(spec.model) / kGibibyte, counted(chips, "chip"),
                    findChip(pool.accelerator)->memoryGiB * chips, api::nameOf(pool.family())));
  }
  if (spec.work.globalBatchSize && *spec.work.globalBatchSize % chips != 0) {
    return fail(fmt::format("{} chips do not divide spec.work.globalBatchSize {}", chips,
                            *spec.work.globalBatchSize));
  }
  const int nodes = placementIn(pool, chips).nodes;
  if (chips % nodes != 0) {
    return fail(fmt::format("{} chips do not spread evenly over {} nodes; ask for a multiple of {}", chips,
                            nodes, pool.chipsPerNode));
  }
  if (nodes > pool.maxNodes) {
    return fail(fmt::format("{} need {}, and the pool's maxNodes is {}", counted(chips, "chip"),
                            counted(nodes, "node"), pool.maxNodes));
  }
  return {};
}

}  // namespace

int askedChips(const api::TrainingJob& job, const Pool& pool) {
  if (const auto settled = settledChips(job, pool.family())) return *settled;
  if (pool.family() == Family::Tpu) return sliceChips(pool);
  const auto request = job.spec.gpu.value_or(api::ChipRequest{});
  int chips = request.minChips.value_or(1);
  while (!holdsModel(job.spec, pool, chips) && chips * 2 <= request.maxChips.value_or(kMostChips)) chips *= 2;
  return chips;
}

std::vector<int> sizesToConsider(const api::TrainingJob& job, const Pool& pool) {
  if (pool.family() == Family::Tpu) return {sliceChips(pool)};
  const auto sizes = allowedSizes(job, pool);
  return sizes.empty() || !checkChoices(job, pool) ? std::vector{askedChips(job, pool)} : sizes;
}

api::Placement placementIn(const Pool& pool, int chips) {
  return {.pool = pool.name,
          .accelerator = pool.accelerator,
          .chips = chips,
          .nodes = (chips + pool.chipsPerNode - 1) / pool.chipsPerNode,
          .capacity = pool.spec.capacity,
          .hourly = pool.rateFor(chips)};
}

Result<> checkEditableLimits(const api::TrainingJob& job, const Pool& pool, int chips) {
  const auto refusing = pool.spec.capacity == api::Capacity::Spot ? api::CapacityPolicy::OnDemand
                                                                  : api::CapacityPolicy::SpotOnly;
  if (job.spec.capacity == refusing) {
    return fail(fmt::format("the pool is {}, and spec.capacity is {}", api::nameOf(pool.spec.capacity),
                            api::nameOf(refusing)));
  }
  if (std::ranges::count(allowedSizes(job, pool), chips) == 0) {
    return fail(fmt::format("{} is not a size that spec.{} allows; see its chips, minChips and maxChips",
                            counted(chips, "chip"), api::nameOf(pool.family())));
  }
  return {};
}

Result<> checkFit(const api::TrainingJob& job, const Pool& pool, int chips) {
  if (!pool.problem.empty()) return fail(pool.problem);
  if (auto chosen = checkChoices(job, pool); !chosen) return chosen;
  if (auto allowed = checkEditableLimits(job, pool, chips); !allowed) return allowed;
  return checkSize(job.spec, pool, chips);
}

}  // namespace trimtab::planner
