// Reads the kinds of Kubeflow's Training Operator. Its sources at v1.9, in pkg/controller.v1, give the
// variables.
#pragma once

#include "cli/convert/gang.h"

namespace trimtab::cli {

std::vector<Gang> readPyTorchJob(const Json& source, Remarks& remarks);
std::vector<Gang> readTfJob(const Json& source, Remarks& remarks);
std::vector<Gang> readJaxJob(const Json& source, Remarks& remarks);

}  // namespace trimtab::cli
