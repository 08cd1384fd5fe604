// Reads Kubeflow Trainer's TrainJob, by building the JobSet that its controller would. The source is
// pkg/runtime/framework/plugins in kubeflow/trainer, at v2.3.
#pragma once

#include "cli/convert/gang.h"

namespace trimtab::cli {

bool isRuntime(const Json& object);

// The TrainJob's runtime must be among the `objects`.
std::vector<Gang> readTrainJob(const Json& source, const std::vector<const Json*>& objects, Remarks& remarks);

}  // namespace trimtab::cli
