// trimtab convert: a Job, JobSet or PyTorchJob as a TrainingJob.
#pragma once

#include <vector>

#include "cli/input.h"

namespace trimtab::cli {

struct Converted {
  std::string manifests;
  std::vector<std::string> notes;  // what was not carried over, and what to add
};

// Documents of other kinds are noted and left out.
Result<Converted> convert(const Input& input, bool asJson);

}  // namespace trimtab::cli
