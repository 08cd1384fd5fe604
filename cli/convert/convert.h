// trimtab convert, which writes other kinds of workload as TrainingJobs.
#pragma once

#include <vector>

#include "cli/input.h"

namespace trimtab::cli {

struct Converted {
  std::string manifests;
  std::vector<std::string> notes;  // These say what differs from the source, and what to add.
};

// Documents of other kinds are noted and left out.
Result<Converted> convert(const Input& input, bool asJson);

}  // namespace trimtab::cli
