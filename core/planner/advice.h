// What else a job's owner could do: pay for speed, port it, change the model, or move the data.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Beside Assumptions. docs/advice.md explains each.
struct AdviceAssumptions {
  double portingUsd = 20000;
  double prunedShare = 0.5;
  double dataGiB = 0;
  std::string dataRegion;  // empty for that of the choice
  double regionEgressUsd = 0.02;
  double cloudEgressUsd = 0.12;
  double watts = 0;  // 0 for the chip's rating
  double unratedWatts = 300;
  double load = 0.8;
  double overhead = 1.5;
};

struct WhatIf {
  std::string change;
  std::optional<Candidate> best;  // empty if nothing would fit
};

struct Advice {
  std::vector<Candidate> frontier;  // from the cheapest to the fastest, each faster than the one before
  std::optional<Candidate> ported;  // the best TPU, for a job that allows none
  std::optional<int> runsToRepay;
  std::vector<WhatIf> whatIfs;
  Money egress;  // of the choice
  std::optional<std::pair<Candidate, Money>> cheaperWithEgress;
  double wattsEach = 0;
  double energyKwh = 0;
};

struct Market {
  std::span<const Offering> offerings;
  std::span<const Offering> catalog;  // for TPUs, if the offers have none
};

// `ranking` is the job's on market.offers.
Advice advise(const api::TrainingJob& job, const Ranking& ranking, const Market& market,
              const Assumptions& assumptions, const AdviceAssumptions& assumed, Time now);

}  // namespace trimtab::planner
