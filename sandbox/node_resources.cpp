#include "sandbox/node_resources.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/quantity.h"
#include "base/text.h"

namespace trimtab::sandbox {
namespace {

struct Shape {
  const char* prefix;
  double cpusPerChip;
  double gibPerChip;
};

// The first match counts, and the last row is for machines that are not Google's.
constexpr auto kShapes = std::to_array<Shape>({{"n1-highmem-4", 4, 26},
                                               {"n1-highmem-8", 8, 52},
                                               {"n1-highmem-16", 16, 104},
                                               {"n1-highmem-32", 32, 208},
                                               {"n1-highmem-64", 16, 104},
                                               {"g4-standard-6", 6, 22},
                                               {"g4-standard-12", 12, 45},
                                               {"g4-standard-24", 24, 90},
                                               {"g4-", 48, 180},
                                               {"a2-highgpu", 12, 85},
                                               {"a2-megagpu", 6, 85},
                                               {"a2-ultragpu", 12, 170},
                                               {"a3-ultragpu", 28, 369},
                                               {"a3-", 26, 234},
                                               {"a4-", 28, 496},
                                               {"a4x-highgpu", 35, 221},
                                               {"a4x-maxgpu", 36, 240},
                                               {"ct3-", 24, 85},
                                               {"ct3p-", 12, 85},
                                               {"ct4p-", 60, 101.75},
                                               {"ct5l-hightpu-1t", 24, 48},
                                               {"ct5l-", 28, 48},
                                               {"ct5lp-hightpu-1t", 24, 48},
                                               {"ct5lp-", 28, 48},
                                               {"ct5p-", 52, 112},
                                               {"ct6e-standard-1t", 44, 176},
                                               {"ct6e-standard-8t", 22.5, 180},
                                               {"ct6e-", 45, 180},
                                               {"tpu7x-ultranet", 56, 248},
                                               {"tpu7x-", 56, 240},
                                               {"", 12, 48}});

struct Bracket {
  double upTo;
  double share;
};

// GKE counts 1000 MiB to a gigabyte.
constexpr auto kMemoryBrackets =
    std::to_array<Bracket>({{4000, 0.25}, {8000, 0.2}, {16000, 0.1}, {128000, 0.06}, {HUGE_VAL, 0.02}});
constexpr auto kCpuBrackets =
    std::to_array<Bracket>({{1000, 0.06}, {2000, 0.01}, {4000, 0.005}, {HUGE_VAL, 0.0025}});
constexpr long kEvictionThresholdMiB = 100;

long reservedOf(long amount, std::span<const Bracket> brackets) {
  double reserved = 0;
  double from = 0;
  for (const auto [upTo, share] : brackets) {
    reserved += share * (std::clamp(static_cast<double>(amount), from, upTo) - from);
    from = upTo;
  }
  return std::lround(reserved);
}

NodeResources resources(double cpus, double gib) {
  return {std::lround(cpus * 1000), std::lround(gib * 1024)};
}

}  // namespace

NodeResources capacityOf(const std::string& machineType, int chips) {
  // The names of these two series end with their CPUs.
  const double cpus = parseQuantity(split(machineType, '-').back()).value_or(1);
  if (machineType.starts_with("g2-")) return resources(cpus, 4 * cpus);
  if (machineType.starts_with("n1-standard-")) return resources(cpus, 3.75 * cpus);
  const Shape& shape =
      *std::ranges::find_if(kShapes, [&](const Shape& each) { return machineType.starts_with(each.prefix); });
  return resources(shape.cpusPerChip * chips, shape.gibPerChip * chips);
}

NodeResources allocatableOf(NodeResources capacity) {
  return {capacity.millicores - reservedOf(capacity.millicores, kCpuBrackets),
          capacity.memoryMiB - reservedOf(capacity.memoryMiB, kMemoryBrackets) - kEvictionThresholdMiB};
}

}  // namespace trimtab::sandbox
