// One log line for each attempt that has ended, for finance to keep. docs/platform/monitoring.md lists its
// keys.
#pragma once

#include "api/training_job.h"

namespace trimtab::controllers {

// For the attempts that have ended, from number `first` on.
std::vector<Json> newReceipts(const api::TrainingJob& job, int first);

// For the attempt that a job had when it was deleted, if any.
std::vector<Json> lastReceipts(const api::TrainingJob& job, Time now);

void logReceipts(const std::vector<Json>& receipts);

}  // namespace trimtab::controllers
