// Common open models, so that a question to trimtab plan needs no manifest.
#pragma once

#include <vector>

#include "cli/input.h"

namespace trimtab::cli {

struct ModelQuestion {
  std::string name;
  std::string tokens = "1B";
  std::string method = "Full";
  std::string framework = "PyTorch";
  std::string deadline = "7d";
};

std::vector<std::string> presetNames();

// Returns a TrainingJob that may use any chip and any size.
Result<Input> manifestFor(const ModelQuestion& question);

}  // namespace trimtab::cli
