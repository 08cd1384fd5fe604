// Logging to standard error. spdlog stays behind this header, since it is slow to compile.
#pragma once

#include <string>
#include <utility>

#include <fmt/core.h>

#include "base/json.h"

namespace trimtab::log {

enum class Level { Debug, Info, Warning, Error };
enum class Format { Text, Json };

void configure(Format format, Level minimum);
void write(Level level, const std::string& message);
// Data to keep, so it is written at any level. In JSON, it is the value of `kind`.
void record(const std::string& kind, const Json& fields);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Info, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Warning, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::Error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace trimtab::log
