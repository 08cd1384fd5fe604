#include "api/placement.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::api {

std::vector<std::string> Placement::pools() const {
  std::vector<std::string> all{pool};
  all.insert(all.end(), otherSlices.begin(), otherSlices.end());
  return all;
}

bool Placement::uses(const std::string& poolName) const {
  return pool == poolName || std::ranges::count(otherSlices, poolName) > 0;
}

Placement Placement::partIn(const std::string& poolName) const {
  return {poolName, accelerator, chips / slices(), nodes / slices(), capacity,
          hourly,   {},          sidecarChips,     cluster};
}

std::string describePools(const Placement& placement) {
  std::string text = placement.pool;
  for (const std::string& name : placement.otherSlices) text += " + " + name;
  return placement.inMember() ? text + " of cluster " + placement.cluster : text;
}

std::string describe(const Placement& placement) {
  const std::string where = describePools(placement);
  if (placement.family() == Family::Cpu)
    return fmt::format("{} in {} ({})", counted(placement.chips, "vCPU"), where,
                       formatRate(placement.hourly));
  return fmt::format("{} × {}{} in {} ({})", placement.chips, placement.accelerator,
                     placement.sidecarChips > 0 ? fmt::format(" and {} for other containers",
                                                              placement.heldChips() - placement.chips)
                                                : "",
                     where, formatRate(placement.hourly));
}

}  // namespace trimtab::api
