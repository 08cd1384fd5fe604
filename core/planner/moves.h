// Whether leaving a running placement repays the training and money that the move costs.
#pragma once

#include "core/planner/ranking.h"

namespace trimtab::planner {

// Whether Trimtab may stop a healthy attempt of this job to run it elsewhere.
bool isMovable(const api::TrainingJob& job);

// Sets each candidate's worthMoving. It is for a ranking that no deadline paces.
void markWorthwhileMoves(Ranking& ranking, const api::TrainingJob& job, const Assumptions& assumptions);

// The functions below require that `ranking.staying` is set.

// Returns the cost of finishing on `to`, with both placements paid for while the trainer saves.
Money costWithMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to);
bool isWorthwhile(const Ranking& ranking, const Candidate& to);
// Once its nodes are bought, a move needs no margin.
bool isStillWorthwhile(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to);

// Returns the best worthwhile move, or else the nearest miss, or null if there is nowhere else to go.
const Candidate* bestMove(const Ranking& ranking);

// Says in a few words why the job should move there, as "to PLACEMENT to save $12: CAUSE".
std::string summarizeMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to);
// Why the job should move there, or should not, in dollars.
std::string explainMove(const api::TrainingJob& job, const Ranking& ranking, const Candidate& to,
                        bool worthwhile);

// Returns a clause that says how its cost differs from what the job will be charged, or an empty string.
std::string basisOf(const Candidate& candidate);

}  // namespace trimtab::planner
