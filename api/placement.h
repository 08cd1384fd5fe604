// Where a job runs, and on how many chips.
#pragma once

#include "api/common.h"

namespace trimtab::api {

struct Placement {
  SharedText pool;
  SharedText accelerator;
  int chips = 0;
  int nodes = 0;
  Capacity capacity = Capacity::OnDemand;
  HourlyRate hourly;
  // A multislice placement has one more pool for each further slice.
  std::vector<std::string> otherSlices;
  // Each pod's other containers take this many chips beside the trainer's. The price includes them.
  int sidecarChips = 0;
  SharedText cluster = localCluster();

  bool inMember() const { return cluster != kLocalCluster; }
  Family family() const { return familyOf(accelerator); }
  int trainerChips() const { return nodes > 0 ? chips / nodes : 0; }
  int chipsPerPod() const { return trainerChips() + sidecarChips; }
  int heldChips() const { return chips + nodes * sidecarChips; }
  int slices() const { return static_cast<int>(otherSlices.size()) + 1; }
  std::vector<std::string> pools() const;
  bool uses(const std::string& poolName) const;
  // Returns the chips and nodes in one of its pools. The price stays that of the whole placement.
  Placement partIn(const std::string& poolName) const;
  bool hasPart(const Placement& part) const { return uses(part.pool) && partIn(part.pool).sameAs(part); }
  bool sameAs(const Placement& other) const {
    return pool == other.pool && chips == other.chips && nodes == other.nodes &&
           otherSlices == other.otherSlices;
  }
  bool operator==(const Placement&) const = default;
};

// "l4-spot", "slice-a + slice-b" or "l4-spot of cluster west".
std::string describePools(const Placement& placement);
// "16 × nvidia-l4 in l4-spot ($7.68/h)".
std::string describe(const Placement& placement);

}  // namespace trimtab::api
