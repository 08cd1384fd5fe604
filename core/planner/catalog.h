// GKE's accelerators and machine types, from catalog/hardware.txt.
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
  int dimensions = 0;   // of a TPU's topologies; 0 for GPUs
  int watts = 0;        // 0 if the maker states none
  double linkGBps = 0;  // It sends this much to the other chips of its node or slice.
};

// What one node can send to others, in Gbit/s.
struct Network {
  int chipsPerNode = 0;
  double tcp = 0;
  double gpuDirect = 0;  // It is 0 if the machine has none.
};

struct Machine {
  std::string_view name;
  std::string_view accelerator;
  int chips = 0;  // A CPU machine has one for each vCPU.
  int cpus = 0;
  int memoryGiB = 0;
  std::string_view series;  // Prices are listed by series.
  bool spotOnly = false;    // It is not sold on demand, though it may be as flex-start or in calendar mode.
  bool hyperdiskOnly = false;  // It attaches no Persistent Disk.
  bool arm = false;
};

std::span<const Chip> allChips();
std::span<const Machine> allMachines();

// Null if the catalog does not have it.
const Chip* findChip(std::string_view name);
const Machine* findMachine(std::string_view name);

// Returns the network of a node with this many of the chip, or null if the chip has none listed.
const Network* findNetwork(std::string_view chip, int chipsPerNode);

// An N1 comes with several numbers of T4s, or with none. Returns the first form of the machine that has this
// accelerator and this many chips, either of which may be empty, or else what findMachine returns.
const Machine* findMachineWith(std::string_view name, std::string_view accelerator, std::optional<int> chips);

// The smallest G4s have part of a GPU, which Kubernetes counts as one chip. Returns that part, or else 1.
double chipShareOf(const Machine& machine);

// Advice does not suggest a machine that is part of a GPU or a special form of another machine.
bool isRanked(const Machine& machine);

// Its rated power, where the maker states one.
std::optional<int> wattsOf(std::string_view chip);

// The shape of one TPU host, such as "2x2".
std::string singleHostTopology(const Chip& chip, int chipsPerNode);
bool offersTopology(const Chip& chip, int chipsPerNode, std::string_view topology);

}  // namespace trimtab::planner
