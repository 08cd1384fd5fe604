// Reads resources from YAML or JSON text as kubectl would take it: several documents, or a List.
// Documents of other kinds are skipped. An error names the file, line and field of every mistake.
#pragma once

#include "api/accelerator_pool.h"
#include "api/training_job.h"

namespace trimtab::api {

Result<std::vector<TrainingJob>> readTrainingJobs(const std::string& text, const std::string& fileName);
Result<std::vector<AcceleratorPool>> readAcceleratorPools(const std::string& text,
                                                          const std::string& fileName);

}  // namespace trimtab::api
