// Whether a pool's nodes suit a job's pod, chips aside.
#pragma once

#include "api/training_job.h"
#include "core/planner/pool.h"

namespace trimtab::planner {

// The template's demand on this accelerator, with what admission is known to add.
api::Demand demandOf(const api::TrainingJob& job, const std::string& accelerator);

// The first rule that a node with exactly these labels breaks, or null.
const api::NodeRule* brokenRule(const api::Demand& demand, const Labels& labels);

// The zones in which a new node of the pool would do; {""} if any would. `example` has the labels of a node
// that exists; without one, a label that the pool does not settle is given the benefit of the doubt.
Result<std::vector<std::string>> zonesForNewNode(const api::Demand& demand, const Pool& pool,
                                                 const Labels* example = nullptr);

// What the two specs alone rule out. An error says what to change.
Result<> checkPodFit(const api::TrainingJob& job, const Pool& pool);

}  // namespace trimtab::planner
