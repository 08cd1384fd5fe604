// Whether leaving a running placement repays the training and money that the move costs.
#pragma once

#include "planner/ranking.h"

namespace trimtab::planner {

struct Move {
  Candidate to;
  Money saving;  // after the move's own cost
  bool worthwhile = false;
  std::string reason;
};

// `ranking.staying` must be set for both.
Move weighMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to,
               const Assumptions& assumptions);

// The worthwhile move that saves most; or else the nearest miss; or nothing, with nowhere else to go.
std::optional<Move> bestMove(const api::TrainingJob& job, const Ranking& ranking,
                             const Assumptions& assumptions);

}  // namespace trimtab::planner
