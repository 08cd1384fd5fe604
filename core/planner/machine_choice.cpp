#include "core/planner/machine_choice.h"

#include "core/planner/catalog.h"

namespace trimtab::planner {

std::string machineTypeOf(const api::NodePoolFacts& facts, const std::string& stated) {
  if (!facts.machineType.empty()) return facts.machineType;
  const auto hasChips = [&](const Machine& each) {
    return each.accelerator == facts.accelerator && each.chips == facts.chipsPerNode;
  };
  if (const Machine* own = findMachine(stated); !stated.empty() && (own == nullptr || hasChips(*own)))
    return stated;
  const Machine* smallest = nullptr;
  for (const Machine& each : allMachines()) {
    if (hasChips(each) && (smallest == nullptr || each.cpus < smallest->cpus)) smallest = &each;
  }
  return smallest != nullptr ? std::string(smallest->name) : "";
}

}  // namespace trimtab::planner
