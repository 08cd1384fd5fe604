#include "core/planner/findings.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/planner/prices.h"
#include "core/planner/prior.h"

namespace trimtab::planner {
namespace {

// A workload that is idle for this share of its time gets no other finding, as stopping it saves most.
constexpr double kMostlyIdle = 0.5;
// A node is reported once this share of its chip-time had no pod, which is more than gaps between jobs
// explain.
constexpr double kIdleNodeShare = 0.25;
// The first of each pair is what a well-fed trainer shows. Below the second, a trainer is taken to be waiting
// for its input.
constexpr double kHealthyBusy = 0.9;
constexpr double kStarvedBusy = 0.6;
constexpr double kHealthyCompute = 0.3;
constexpr double kStarvedCompute = 0.15;
// Smaller hardware is suggested only if the workload would fill at most this share of its memory.
constexpr double kMemoryHeadroom = 0.8;
// A change of hardware is worth suggesting only if it saves this share.
constexpr double kMinSaving = 0.25;
// A machine without accelerators is assumed to cost this share of one with them.
constexpr double kHostShareOfPrice = 0.25;
// Preemptions are assumed to make a job on spot run this many times as long.
constexpr double kSpotRework = 1.1;
// A finding from fewer samples than this is given less confidence.
constexpr int kSamplesToBeSure = 20;

std::string percent(double share) { return fmt::format("{:.0f}%", share * 100); }

Finding finding(const Usage& usage, Waste waste, double shareSaved, Confidence maximum, std::string advice) {
  const int doubts = (usage.priceAssumed ? 1 : 0) + (usage.samples < kSamplesToBeSure ? 1 : 0);
  return {waste, usage.cost ? std::optional(*usage.cost * shareSaved) : std::nullopt,
          static_cast<Confidence>(std::max(0, static_cast<int>(maximum) - doubts)), std::move(advice)};
}

void addStarvation(std::vector<Finding>& found, const Usage& usage) {
  const double active = 1 - usage.idleShare.value_or(0);
  if (usage.busy && *usage.busy < 0.1 && usage.compute.value_or(0) < 0.01 && usage.memory &&
      *usage.memory < 0.1) {
    found.push_back(finding(usage, Waste::CpuOnly, 1 - kHostShareOfPrice, Confidence::Medium,
                            fmt::format("It keeps its chips {} busy and {} full; try a node with none",
                                        percent(*usage.busy), percent(*usage.memory))));
  } else if (usage.busy && *usage.busy < kStarvedBusy) {
    found.push_back(
        finding(usage, Waste::InputBound, active * (1 - *usage.busy / kHealthyBusy), Confidence::High,
                fmt::format("Its chips wait {} of the time; add data loaders, or prepare the data beforehand",
                            percent(1 - *usage.busy))));
  } else if (usage.compute && *usage.compute < kStarvedCompute) {
    found.push_back(finding(usage, Waste::InputBound, active * (1 - *usage.compute / kHealthyCompute),
                            Confidence::Medium,
                            fmt::format("Its tensor cores work {} of the time; check the input pipeline, the "
                                        "batch size and the precision",
                                        percent(*usage.compute))));
  }
}

// The share of each chip that its work and its memory need.
void addSmallerHardware(std::vector<Finding>& found, const Usage& usage, const Chip& chip, HourlyRate price) {
  if (!usage.compute || !usage.memory) return;
  const double work = *usage.compute / (kHealthyCompute * 1.5);
  const double memory = *usage.memory / kMemoryHeadroom;
  if (usage.chips > 1 && std::max(work, memory) <= 0.5) {
    const int fewer = (usage.chips + 1) / 2;
    found.push_back(
        finding(usage, Waste::Oversized, 1 - static_cast<double>(fewer) / usage.chips, Confidence::Medium,
                fmt::format("Its work and its memory would fit on {} of its {} chips", fewer, usage.chips)));
  }

  std::optional<std::pair<HourlyRate, std::string_view>> best;
  for (const Chip& other : allChips()) {
    const auto rate = chipListPrice(other.name, usage.region, usage.capacity);
    if (chip.dimensions + other.dimensions == 0 && rate && other.hasBf16 >= chip.hasBf16 &&
        work * chip.teraflops <= other.teraflops && memory * chip.memoryGiB <= other.memoryGiB &&
        (!best || *rate < best->first))
      best = {*rate, other.name};
  }
  if (best && best->first < price * (1 - kMinSaving)) {
    found.push_back(finding(usage, Waste::CheaperGpu, 1 - best->first.usd() / price.usd(), Confidence::Low,
                            fmt::format("Its work and its memory would fit on {}", best->second)));
  }
}

void addTpu(std::vector<Finding>& found, const Usage& usage, const Chip& chip, HourlyRate price) {
  if (!usage.usesXla || chip.dimensions > 0 || usage.compute < kStarvedCompute) return;
  const auto costOfWork = [](std::string_view name, HourlyRate rate) {
    return rate.usd() / expectedThroughput({}, {std::string(name), 1});
  };
  std::pair best(costOfWork(chip.name, price) * (1 - kMinSaving), std::string_view());
  for (const Chip& tpu : allChips()) {
    if (const auto rate = chipListPrice(tpu.name, usage.region, usage.capacity); rate && tpu.dimensions > 0)
      best = std::min(best, {costOfWork(tpu.name, *rate), tpu.name});
  }
  if (best.second.empty()) return;
  found.push_back(finding(
      usage, Waste::CheaperTpu, 1 - best.first / costOfWork(chip.name, price), Confidence::Low,
      fmt::format(
          "It seems to use JAX or TensorFlow, whose published speeds on {} cost less; try a short run",
          best.second)));
}

void addSpot(std::vector<Finding>& found, const Usage& usage, HourlyRate price) {
  const auto spot = chipListPrice(usage.accelerator, usage.region, api::Capacity::Spot);
  if (!usage.resumable || usage.capacity != api::Capacity::OnDemand || !spot || *spot * kSpotRework >= price)
    return;
  found.push_back(finding(usage, Waste::FitForSpot, 1 - spot->usd() * kSpotRework / price.usd(),
                          Confidence::Medium,
                          "It is a batch job on on-demand that seems to write checkpoints; run it on spot"));
}

}  // namespace

std::vector<Finding> findWaste(const Usage& usage) {
  if (usage.idleShare >= kMostlyIdle) {
    return {finding(
        usage, Waste::Idle, *usage.idleShare, Confidence::High,
        fmt::format("Its chips did nothing for {} of the time that it held them; stop it between uses",
                    percent(*usage.idleShare)))};
  }
  std::vector<Finding> found;
  addStarvation(found, usage);
  // List prices on both sides, so that a discount is not taken for a difference between chips.
  const Chip* chip = findChip(usage.accelerator);
  if (const auto price = chipListPrice(usage.accelerator, usage.region, usage.capacity);
      chip != nullptr && price) {
    addSmallerHardware(found, usage, *chip, *price);
    addTpu(found, usage, *chip, *price);
    addSpot(found, usage, *price);
  }
  return found;
}

Finding findUnusedReservation(const Usage& unused, double share) {
  return {Waste::UnusedReservation, unused.cost, Confidence::Medium,
          fmt::format("It was unused for {} of its chip-time, and is paid for in any case; move work onto "
                      "it, or reserve less",
                      percent(share))};
}

std::optional<Finding> findIdleNode(const Usage& unallocated, double share) {
  if (share < kIdleNodeShare) return std::nullopt;
  return finding(
      unallocated, Waste::Idle, 1, Confidence::High,
      fmt::format("It was unused for {} of its chip-time; let its pool scale down", percent(share)));
}

}  // namespace trimtab::planner
