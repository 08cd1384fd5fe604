#include "cli/input.h"

#include "base/files.h"

namespace trimtab::cli {

Result<Input> readInput(const std::string& path, std::size_t maxMiB) {
  const auto text = readFile(path == "-" ? "/dev/stdin" : path, maxMiB);
  if (!text) return fail(text.error());
  return Input{path == "-" ? "standard input" : path, *text};
}

}  // namespace trimtab::cli
