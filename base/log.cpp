#include "base/log.h"

#include <array>
#include <atomic>

#include <nlohmann/json.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/json.h"

namespace trimtab::log {
namespace {

std::atomic<Format> activeFormat = Format::Text;
std::atomic<Level> minLevel = Level::Info;

spdlog::logger& logger() {
  static spdlog::logger instance("trimtab", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return instance;
}

spdlog::level::level_enum toSpdlog(Level level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::err};
  return kLevels.at(static_cast<std::size_t>(level));
}

}  // namespace

void configure(Format format, Level minimum) {
  activeFormat = format;
  minLevel = minimum;
  logger().set_level(spdlog::level::debug);
  // Cloud Logging reads the keys time, severity and message.
  logger().set_pattern(format == Format::Json ? R"({"time":"%Y-%m-%dT%T.%eZ","severity":"%l","message":%v})"
                                              : "%Y-%m-%dT%T.%eZ %-7l %v",
                       spdlog::pattern_time_type::utc);
}

void write(Level level, const std::string& message) {
  if (level < minLevel) return;
  logger().log(toSpdlog(level), activeFormat == Format::Json ? dumpJson(message) : message);
}

void record(const std::string& kind, const Json& fields) {
  logger().info(activeFormat == Format::Json ? fmt::format("{0},{0}:{1}", dumpJson(kind), dumpJson(fields))
                                             : kind + " " + dumpJson(fields));
}

}  // namespace trimtab::log
