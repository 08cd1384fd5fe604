#include "core/planner/catalog.h"

#include <algorithm>
#include <array>

#include "api/common.h"
#include "base/text.h"

namespace trimtab::planner {
namespace {

constexpr auto kChips = std::to_array<Chip>({
    {.name = "nvidia-tesla-t4", .memoryGiB = 16, .teraflops = 65, .hasBf16 = false},
    {.name = "nvidia-l4", .memoryGiB = 24, .teraflops = 121, .hasFp8 = true},
    {.name = "nvidia-tesla-a100", .memoryGiB = 40, .teraflops = 312, .shareOfPeak = 0.553},
    {.name = "nvidia-a100-80gb", .memoryGiB = 80, .teraflops = 312, .shareOfPeak = 0.553},
    {.name = "nvidia-h100-80gb", .memoryGiB = 80, .teraflops = 989, .shareOfPeak = 0.451, .hasFp8 = true},
    {.name = "nvidia-h100-mega-80gb",
     .memoryGiB = 80,
     .teraflops = 989,
     .shareOfPeak = 0.451,
     .hasFp8 = true},
    {.name = "nvidia-h200-141gb", .memoryGiB = 141, .teraflops = 989, .shareOfPeak = 0.451, .hasFp8 = true},
    {.name = "nvidia-b200", .memoryGiB = 180, .teraflops = 2250, .shareOfPeak = 0.424, .hasFp8 = true},
    {.name = "tpu-v4-podslice", .memoryGiB = 32, .teraflops = 275, .shareOfPeak = 0.625, .dimensions = 3},
    {.name = "tpu-v5-lite-podslice",
     .memoryGiB = 16,
     .teraflops = 197,
     .shareOfPeak = 0.636,
     .dimensions = 2},
    {.name = "tpu-v5p-slice", .memoryGiB = 96, .teraflops = 459, .shareOfPeak = 0.731, .dimensions = 3},
    {.name = "tpu-v6e-slice", .memoryGiB = 32, .teraflops = 920, .shareOfPeak = 0.483, .dimensions = 2},
    {.name = "tpu7x",
     .memoryGiB = 192,
     .teraflops = 2310,
     .shareOfPeak = 0.568,
     .hasFp8 = true,
     .dimensions = 3},
});

constexpr auto kMachines = std::to_array<Machine>({
    {"n1-standard-8", "nvidia-tesla-t4", 1, 8, 30, "n1"},
    {"g2-standard-4", "nvidia-l4", 1, 4, 16, "g2"},
    {"g2-standard-8", "nvidia-l4", 1, 8, 32, "g2"},
    {"g2-standard-12", "nvidia-l4", 1, 12, 48, "g2"},
    {"g2-standard-16", "nvidia-l4", 1, 16, 64, "g2"},
    {"g2-standard-24", "nvidia-l4", 2, 24, 96, "g2"},
    {"g2-standard-32", "nvidia-l4", 1, 32, 128, "g2"},
    {"g2-standard-48", "nvidia-l4", 4, 48, 192, "g2"},
    {"g2-standard-96", "nvidia-l4", 8, 96, 384, "g2"},
    {"a2-highgpu-1g", "nvidia-tesla-a100", 1, 12, 85, "a2-highgpu"},
    {"a2-highgpu-2g", "nvidia-tesla-a100", 2, 24, 170, "a2-highgpu"},
    {"a2-highgpu-4g", "nvidia-tesla-a100", 4, 48, 340, "a2-highgpu"},
    {"a2-highgpu-8g", "nvidia-tesla-a100", 8, 96, 680, "a2-highgpu"},
    {"a2-megagpu-16g", "nvidia-tesla-a100", 16, 96, 1360, "a2-megagpu"},
    {"a2-ultragpu-1g", "nvidia-a100-80gb", 1, 12, 170, "a2-ultragpu"},
    {"a2-ultragpu-2g", "nvidia-a100-80gb", 2, 24, 340, "a2-ultragpu"},
    {"a2-ultragpu-4g", "nvidia-a100-80gb", 4, 48, 680, "a2-ultragpu"},
    {"a2-ultragpu-8g", "nvidia-a100-80gb", 8, 96, 1360, "a2-ultragpu"},
    {"a3-highgpu-1g", "nvidia-h100-80gb", 1, 26, 234, "a3-highgpu", true},
    {"a3-highgpu-2g", "nvidia-h100-80gb", 2, 52, 468, "a3-highgpu", true},
    {"a3-highgpu-4g", "nvidia-h100-80gb", 4, 104, 936, "a3-highgpu", true},
    {"a3-highgpu-8g", "nvidia-h100-80gb", 8, 208, 1872, "a3-highgpu"},
    {"a3-megagpu-8g", "nvidia-h100-mega-80gb", 8, 208, 1872, "a3-megagpu"},
    {"a3-ultragpu-8g", "nvidia-h200-141gb", 8, 224, 2952, "a3-ultragpu"},
    {"a4-highgpu-8g", "nvidia-b200", 8, 224, 3968, "a4"},
    {"ct4p-hightpu-4t", "tpu-v4-podslice", 4, 240, 407, "ct4p"},
    {"ct5lp-hightpu-1t", "tpu-v5-lite-podslice", 1, 24, 48, "ct5lp"},
    {"ct5lp-hightpu-4t", "tpu-v5-lite-podslice", 4, 112, 192, "ct5lp"},
    {"ct5lp-hightpu-8t", "tpu-v5-lite-podslice", 8, 224, 384, "ct5lp"},
    {"ct5p-hightpu-4t", "tpu-v5p-slice", 4, 208, 448, "ct5p"},
    {"ct6e-standard-1t", "tpu-v6e-slice", 1, 44, 176, "ct6e"},
    {"ct6e-standard-4t", "tpu-v6e-slice", 4, 180, 720, "ct6e"},
    {"ct6e-standard-8t", "tpu-v6e-slice", 8, 180, 1440, "ct6e"},
    {"tpu7x-standard-4t", "tpu7x", 4, 224, 960, "tpu7x"},
    {"e2-standard-4", "cpu", 4, 4, 16, "e2-standard"},
    {"e2-standard-8", "cpu", 8, 8, 32, "e2-standard"},
    {"e2-standard-16", "cpu", 16, 16, 64, "e2-standard"},
    {"e2-standard-32", "cpu", 32, 32, 128, "e2-standard"},
    {"e2-highmem-4", "cpu", 4, 4, 32, "e2-highmem"},
    {"e2-highmem-8", "cpu", 8, 8, 64, "e2-highmem"},
    {"e2-highmem-16", "cpu", 16, 16, 128, "e2-highmem"},
    {"n2-standard-4", "cpu", 4, 4, 16, "n2-standard"},
    {"n2-standard-8", "cpu", 8, 8, 32, "n2-standard"},
    {"n2-standard-16", "cpu", 16, 16, 64, "n2-standard"},
    {"n2-standard-32", "cpu", 32, 32, 128, "n2-standard"},
    {"n2-standard-64", "cpu", 64, 64, 256, "n2-standard"},
    {"n2-highmem-4", "cpu", 4, 4, 32, "n2-highmem"},
    {"n2-highmem-8", "cpu", 8, 8, 64, "n2-highmem"},
    {"n2-highmem-16", "cpu", 16, 16, 128, "n2-highmem"},
    {"n2-highmem-32", "cpu", 32, 32, 256, "n2-highmem"},
    {"n2-highmem-64", "cpu", 64, 64, 512, "n2-highmem"},
    {"n2d-standard-4", "cpu", 4, 4, 16, "n2d-standard"},
    {"n2d-standard-8", "cpu", 8, 8, 32, "n2d-standard"},
    {"n2d-standard-16", "cpu", 16, 16, 64, "n2d-standard"},
    {"n2d-standard-32", "cpu", 32, 32, 128, "n2d-standard"},
    {"n2d-standard-64", "cpu", 64, 64, 256, "n2d-standard"},
    {"n2d-highmem-4", "cpu", 4, 4, 32, "n2d-highmem"},
    {"n2d-highmem-8", "cpu", 8, 8, 64, "n2d-highmem"},
    {"n2d-highmem-16", "cpu", 16, 16, 128, "n2d-highmem"},
    {"n2d-highmem-32", "cpu", 32, 32, 256, "n2d-highmem"},
    {"n2d-highmem-64", "cpu", 64, 64, 512, "n2d-highmem"},
    {"c3-standard-4", "cpu", 4, 4, 16, "c3-standard"},
    {"c3-standard-8", "cpu", 8, 8, 32, "c3-standard"},
    {"c3-standard-22", "cpu", 22, 22, 88, "c3-standard"},
    {"c3-standard-44", "cpu", 44, 44, 176, "c3-standard"},
});

constexpr int kChipsPerSliceHost = 4;
constexpr auto kFlatSlices = std::to_array<std::string_view>({"2x4", "4x4", "4x8", "8x8", "8x16", "16x16"});
constexpr auto kSmallCubes = std::to_array<std::string_view>({"2x2x2", "2x2x4", "2x4x4"});

// From 64 chips on, any three sides that are multiples of four and do not decrease.
bool isLargeCube(std::string_view topology) {
  std::vector<int> sides;
  for (const std::string& side : split(topology, 'x')) sides.push_back(std::stoi(side));
  return sides.size() == 3 && std::ranges::is_sorted(sides) &&
         std::ranges::all_of(sides, [](int side) { return side % 4 == 0; });
}

}  // namespace

std::span<const Chip> allChips() { return kChips; }
std::span<const Machine> allMachines() { return kMachines; }

const Chip* findChip(std::string_view name) {
  const auto* found = std::ranges::find(kChips, name, &Chip::name);
  return found == kChips.end() ? nullptr : found;
}

const Machine* findMachine(std::string_view name) {
  const auto* found = std::ranges::find(kMachines, name, &Machine::name);
  return found == kMachines.end() ? nullptr : found;
}

std::optional<int> wattsOf(std::string_view chip) {
  constexpr auto kWatts = std::to_array<std::pair<std::string_view, int>>({{"nvidia-tesla-t4", 70},
                                                                           {"nvidia-l4", 72},
                                                                           {"nvidia-tesla-a100", 400},
                                                                           {"nvidia-a100-80gb", 400},
                                                                           {"nvidia-h100-80gb", 700},
                                                                           {"nvidia-h100-mega-80gb", 700},
                                                                           {"nvidia-h200-141gb", 700},
                                                                           {"nvidia-b200", 1000},
                                                                           {"tpu-v4-podslice", 192}});
  const auto* found = std::ranges::find(kWatts, chip, &std::pair<std::string_view, int>::first);
  return found == kWatts.end() ? std::nullopt : std::optional(found->second);
}

std::string singleHostTopology(const Chip& chip, int chipsPerNode) {
  if (chip.dimensions == 3) return "2x2x1";
  if (chipsPerNode == 1) return "1x1";
  return chipsPerNode == 8 ? "2x4" : "2x2";
}

bool offersTopology(const Chip& chip, int chipsPerNode, std::string_view topology) {
  const auto chips = api::chipsInTopology(topology);
  if (chips == chipsPerNode) return topology == singleHostTopology(chip, chipsPerNode);
  if (!chips || chipsPerNode != kChipsPerSliceHost) return false;
  if (chip.dimensions == 2) return std::ranges::count(kFlatSlices, topology) > 0;
  return std::ranges::count(kSmallCubes, topology) > 0 || isLargeCube(topology);
}

}  // namespace trimtab::planner
