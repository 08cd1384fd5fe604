// What else a job's owner could do: pay for speed, port it, change the model, or move the data.
#pragma once

#include "core/planner/checkpoint_interval.h"
#include "core/planner/ranking.h"

namespace trimtab::planner {

// The advice rests on these as well as on Assumptions. docs/researchers/advice.md explains each.
struct AdviceAssumptions {
  double portingUsd = 20000;
  double prunedShare = 0.5;
  double dataGiB = 0;
  std::string dataRegion;  // If it is empty, the data is in the chosen placement's region.
  double watts = 0;        // If it is 0, the chip's rated power is used.
  double unratedWatts = 300;
  double load = 0.8;
  double overhead = 1.5;
};

struct WhatIf {
  std::string change;
  std::optional<Candidate> best;  // It is empty if nothing would fit.
};

struct Advice {
  std::vector<Candidate> frontier;  // These run from the cheapest to the fastest.
  std::optional<Candidate> ported;  // This is the best TPU placement, for a job that allows none.
  std::optional<int> runsToRepay;
  std::vector<WhatIf> whatIfs;
  Money egress;  // What it costs to bring the data to the chosen placement.
  std::optional<std::pair<Candidate, Money>> cheaperWithEgress;
  double wattsEach = 0;
  double energyKwh = 0;
  std::optional<Candidate>
      withRange;  // This is the best placement if the job allowed any size, where that is better.
  std::optional<Candidate> withGpuDirect;  // This is the same for pods that were set up for GPUDirect.
  std::optional<BetterInterval> interval;
  std::optional<Candidate> intervalOn;  // This is the spot placement that the interval is for.
  bool portedPriceIsDoubtful = false;
};

// Returns each chip's best placement, in the ranking's order. That is one that can be taken, if the chip has
// any, and the fastest if all are too slow for the deadline.
std::vector<const Candidate*> bestOnEachChip(const Ranking& ranking);

struct Market {
  std::span<const Offering> offerings;
  std::span<const Offering> catalog;  // These are searched for TPUs if the offerings have none.
};

// `ranking` must be the job's ranking on market.offerings.
Advice advise(const api::TrainingJob& job, const Ranking& ranking, const Market& market,
              const Assumptions& assumptions, const AdviceAssumptions& assumed, Time now);

}  // namespace trimtab::planner
