#include "core/planner/catalog.h"

#include <algorithm>

#include "api/common.h"
#include "base/text.h"
#include "core/planner/catalog_data.h"

namespace trimtab::planner {
namespace {

constexpr int kChipsPerSliceHost = 4;

// From 64 chips on, any three sides that are multiples of four and do not decrease.
bool isLargeCube(std::string_view topology) {
  std::vector<int> sides;
  for (const std::string& side : split(topology, 'x')) sides.push_back(std::stoi(side));
  return sides.size() == 3 && std::ranges::is_sorted(sides) &&
         std::ranges::all_of(sides, [](int side) { return side % 4 == 0; });
}

}  // namespace

std::span<const Chip> allChips() { return catalogData().chips; }
std::span<const Machine> allMachines() { return catalogData().machines; }

const Chip* findChip(std::string_view name) {
  const auto chips = allChips();
  const auto found = std::ranges::find(chips, name, &Chip::name);
  return found == chips.end() ? nullptr : &*found;
}

const Network* findNetwork(std::string_view chip, int chipsPerNode) {
  const auto& all = catalogData().networksByChip;
  const auto listed = all.find(chip);
  if (listed == all.end()) return nullptr;
  const Network* found = &listed->second.front();
  for (const Network& each : listed->second) found = each.chipsPerNode <= chipsPerNode ? &each : found;
  return found;
}

const Machine* findMachine(std::string_view name) { return findMachineWith(name, "", std::nullopt); }

const Machine* findMachineWith(std::string_view name, std::string_view accelerator,
                               std::optional<int> chips) {
  const auto& types = catalogData().machineTypes;
  const auto type = types.find(name);
  if (type == types.end()) return nullptr;
  const Machine& usual = type->second.forms.front();
  // A number of chips alone does not change the accelerator.
  if (accelerator.empty()) accelerator = usual.accelerator;
  for (const Machine& form : type->second.forms) {
    if (form.accelerator == accelerator && chips.value_or(form.chips) == form.chips) return &form;
  }
  return &usual;
}

double chipShareOf(const Machine& machine) { return catalogData().machineTypes.at(machine.name).chipShare; }

bool isRanked(const Machine& machine) { return catalogData().machineTypes.at(machine.name).ranked; }

std::optional<int> wattsOf(std::string_view chip) {
  const Chip* found = findChip(chip);
  return found != nullptr && found->watts > 0 ? std::optional(found->watts) : std::nullopt;
}

std::string singleHostTopology(const Chip& chip, int chipsPerNode) {
  if (chip.dimensions == 3) return chipsPerNode == 1 ? "1x1x1" : "2x2x1";
  if (chipsPerNode == 1) return "1x1";
  return chipsPerNode == 8 ? "2x4" : "2x2";
}

bool offersTopology(const Chip& chip, int chipsPerNode, std::string_view topology) {
  const auto chips = api::chipsInTopology(topology);
  if (chips == chipsPerNode) return topology == singleHostTopology(chip, chipsPerNode);
  if (!chips || chipsPerNode != kChipsPerSliceHost) return false;
  const auto& slices = catalogData().slicesByChip;
  const auto listed = slices.find(chip.name);
  if (listed == slices.end()) return false;
  return std::ranges::count(listed->second, topology) > 0 || (chip.dimensions == 3 && isLargeCube(topology));
}

}  // namespace trimtab::planner
