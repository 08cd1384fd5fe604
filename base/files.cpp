#include "base/files.h"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include <fmt/core.h>

namespace trimtab {

Result<std::string> readFile(const std::string& path, std::size_t maxMiB) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return fail(fmt::format("{} is a folder, not a file", path));
  std::ifstream file(path, std::ios::binary);
  if (!file) return fail(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  std::string content;
  std::array<char, 16384> piece{};
  while (file.read(piece.data(), piece.size()) || file.gcount() > 0) {
    content.append(piece.data(), static_cast<std::size_t>(file.gcount()));
    if (content.size() > maxMiB << 20U)
      return fail(fmt::format("{} is larger than the limit of {} MiB", path, maxMiB));
  }
  return content;
}

Result<> writeFile(const std::string& path, std::string_view content) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  const std::string draft = path + ".draft";
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  if (!file) return fail(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  std::filesystem::rename(draft, path, error);
  if (error) return fail(fmt::format("cannot write {}: {}", path, error.message()));
  return {};
}

std::string environmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace trimtab
