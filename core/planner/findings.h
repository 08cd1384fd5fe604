// What a workload wasted, judged from its chips' metrics alone. docs/platform/report.md gives the rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/enums.h"
#include "base/money.h"

namespace trimtab::planner {

// What is absent is unknown.
struct Usage {
  std::string accelerator;
  std::string region;
  api::Capacity capacity = api::Capacity::OnDemand;
  int chips = 0;  // the most at once
  double chipHours = 0;
  std::optional<Money> cost;
  bool priceAssumed = false;  // its node is gone or unlisted
  int samples = 0;
  std::optional<double> idleShare;  // of its chip-time, with no work at all
  std::optional<double> busy;       // the share of the other time in which its chips had work
  std::optional<double> compute;    // tensor core activity in that time
  std::optional<double> memory;     // at its peak
  bool resumable = false;           // a batch job that shows signs of checkpoints
  bool usesXla = false;             // it shows signs of JAX or TensorFlow
};

enum class Waste {
  Idle,
  CpuOnly,
  InputBound,
  Oversized,
  CheaperGpu,
  CheaperTpu,
  FitForSpot,
  UnusedReservation
};
enum class Confidence { Low, Medium, High };

constexpr auto spellings(Waste) {
  return std::array{"idle",        "cpu-only",    "input-bound",  "oversized",
                    "cheaper-gpu", "cheaper-tpu", "fit-for-spot", "unused-reservation"};
}
constexpr auto spellings(Confidence) { return std::array{"low", "medium", "high"}; }

struct Finding {
  Waste waste = Waste::Idle;
  std::optional<Money> saving;
  Confidence confidence = Confidence::Low;
  std::string advice;
};

// The most basic first. They are alternatives, so their savings do not add up.
std::vector<Finding> findWaste(const Usage& usage);

// For the part of a reservation that no pod had. `share` is of all that it cost.
Finding findUnusedReservation(const Usage& unused, double share);

// For the chips of one node that no pod had. `share` is of all its chip-time.
std::optional<Finding> findIdleNode(const Usage& unallocated, double share);

}  // namespace trimtab::planner
