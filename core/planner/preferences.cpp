#include "core/planner/preferences.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::planner {
namespace {

// A trainer is often not tuned for a network, and a gang is harder to get, so more nodes must save this share
// of the cost.
constexpr double kSplitMargin = 0.25;
// CPUs stand in for accelerators that are out of reach only up to this many times their cost.
constexpr double kMaxCpuPremium = 3;

bool isOpen(const Candidate& each) { return each.rejectReason == RejectReason::None; }
bool isOnCpus(const Candidate& each) { return each.placement.family() == api::Family::Cpu; }

void passOver(Candidate& candidate, std::string why) {
  candidate.rejectReason = RejectReason::NotWorthIt;
  candidate.rejected = std::move(why);
}

}  // namespace

void preferFewestNodes(std::vector<Candidate>& candidates, const api::JobSpec& spec) {
  if (std::ranges::all_of(candidates, [](const Candidate& each) { return each.placement.nodes == 1; }))
    return;
  // Nothing says that such a trainer can work across nodes at all.
  const bool atAnyPrice = spec.framework == api::Framework::Other;
  // The catalog has thousands of placements, so only those of one size are compared.
  std::map<int, std::vector<const Candidate*>> byChips;
  for (const Candidate& each : candidates) {
    if (isOpen(each) && each.placement.family() == api::Family::Gpu)
      byChips[each.placement.chips].push_back(&each);
  }
  for (Candidate& each : candidates) {
    const api::Placement& split = each.placement;
    if (!isOpen(each) || split.nodes == 1 || split.family() != api::Family::Gpu) continue;
    const auto& sameSize = byChips[split.chips];
    const auto fewer = std::ranges::find_if(sameSize, [&](const Candidate* other) {
      const api::Placement& compact = other->placement;
      if (compact.nodes >= split.nodes || !isOpen(*other)) return false;
      if (atAnyPrice && compact.nodes == 1) return true;
      return compact.capacity == split.capacity && compact.accelerator == split.accelerator &&
             (atAnyPrice || each.cost >= other->cost * (1 - kSplitMargin));
    });
    if (fewer == sameSize.end()) continue;
    passOver(
        each,
        fmt::format("it needs {} nodes, and {} has as many chips on {}; set spec.gpu.chipsPerNode to choose",
                    split.nodes, (*fewer)->placement.pool, counted((*fewer)->placement.nodes, "node")));
  }
}

void preferWaitingToCpus(std::vector<Candidate>& candidates) {
  for (Candidate& each : candidates) {
    if (!isOpen(each) || !isOnCpus(each)) continue;
    const auto better = std::ranges::find_if(candidates, [&](const Candidate& other) {
      return !isOnCpus(other) && isAttainable(other.rejectReason) && other.time < each.time &&
             each.charge() > other.charge() * kMaxCpuPremium;
    });
    if (better != candidates.end())
      passOver(each, fmt::format("on CPUs the job should be far slower and dearer than in {}",
                                 better->placement.pool));
  }
}

std::string splitWarning(const api::JobSpec& spec, const api::Placement& placement) {
  const bool gpu = placement.family() == api::Family::Gpu;
  if (placement.nodes == 1 || spec.framework != api::Framework::Other || (gpu && spec.gpu->chipsPerNode))
    return "";
  return fmt::format(
      "Splitting the job over {} pods, each of which runs the whole command; set spec.framework if it is "
      "distributed, or {} if it is not",
      placement.nodes,
      gpu ? fmt::format("spec.gpu.chipsPerNode to {}", placement.chips) : "ask for a single host");
}

}  // namespace trimtab::planner
