#include "core/planner/allocatable.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

namespace trimtab::planner {
namespace {

struct Bracket {
  double upTo;
  double share;
};

constexpr double kMebibyte = 1024.0 * 1024;
constexpr double kAll = std::numeric_limits<double>::infinity();
constexpr double kEvictionThresholdMiB = 100;

// The figures are those of GKE's "Plan node sizes" page, with a gigabyte counted as 1,000 MiB as the cluster
// autoscaler does.
constexpr auto kMemoryMiB =
    std::to_array<Bracket>({{4000, 0.25}, {8000, 0.2}, {16000, 0.1}, {128000, 0.06}, {kAll, 0.02}});
constexpr auto kCpus = std::to_array<Bracket>({{1, 0.06}, {2, 0.01}, {4, 0.005}, {kAll, 0.0025}});

double reservedOf(double capacity, std::span<const Bracket> brackets) {
  double reserved = 0;
  double from = 0;
  for (const auto& [upTo, share] : brackets) {
    reserved += share * (std::min(capacity, upTo) - from);
    from = std::min(capacity, upTo);
  }
  return reserved;
}

}  // namespace

api::Requests allocatableOnGke(const api::Requests& machine) {
  const double reservedMiB = reservedOf(machine.memoryBytes / kMebibyte, kMemoryMiB) + kEvictionThresholdMiB;
  return {machine.cpus - reservedOf(machine.cpus, kCpus), machine.memoryBytes - reservedMiB * kMebibyte};
}

}  // namespace trimtab::planner
