// GKE's accelerators and machine types. docs/catalog.md gives the sources.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace trimtab::planner {

struct Chip {
  std::string_view name;  // the GKE label value
  double memoryGiB = 0;
  double teraflops = 0;    // dense, at 16 bits
  double shareOfPeak = 0;  // what tuned training reaches, fitted by bench/prior.py; 0 if nothing is published
  bool hasBf16 = true;
  bool hasFp8 = false;
  int dimensions = 0;  // of a TPU's topologies; 0 for GPUs
};

struct Machine {
  std::string_view name;
  std::string_view accelerator;
  int chips = 0;  // A CPU machine has one for each vCPU.
  int cpus = 0;
  int memoryGiB = 0;
  std::string_view series;  // Prices are listed by series.
  bool spotOnly = false;
};

std::span<const Chip> allChips();
std::span<const Machine> allMachines();

// Null if the catalog does not have it.
const Chip* findChip(std::string_view name);
const Machine* findMachine(std::string_view name);

// Its rated power, where the maker states one.
std::optional<int> wattsOf(std::string_view chip);

// The shape of one TPU host, such as "2x2".
std::string singleHostTopology(const Chip& chip, int chipsPerNode);
bool offersTopology(const Chip& chip, int chipsPerNode, std::string_view topology);

}  // namespace trimtab::planner
