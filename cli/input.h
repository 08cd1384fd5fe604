#pragma once

#include "base/result.h"

namespace trimtab::cli {

struct Input {
  std::string name;
  std::string text;
};

inline constexpr std::size_t kMaxManifestMiB = 4;

// "-" is standard input.
Result<Input> readInput(const std::string& path, std::size_t maxMiB = kMaxManifestMiB);

}  // namespace trimtab::cli
