#include "base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include <fmt/core.h>

namespace trimtab {
namespace {

constexpr double kCenturySeconds = 100 * 365.0 * 24 * 3600;

struct Unit {
  std::string_view suffix;
  Duration length;
};
constexpr std::array<Unit, 5> kUnits{{{"d", 24h}, {"h", 1h}, {"m", 1min}, {"s", 1s}, {"ms", 1ms}}};

// Removes and returns the leading characters that are in `set`.
std::string_view takeWhile(std::string_view& text, std::string_view set) {
  const auto taken = text.substr(0, text.find_first_not_of(set));
  text.remove_prefix(taken.size());
  return taken;
}

bool readDecimal(std::string_view digits, double& value) {
  return !digits.empty() && std::from_chars(digits.begin(), digits.end(), value).ptr == digits.end();
}

std::string formatToSecond(Time time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 40> buffer{};
  return {buffer.data(), std::strftime(buffer.data(), buffer.size(), "%Y-%m-%dT%H:%M:%S", &parts)};
}

Duration fractionOf(Time time) { return time - std::chrono::floor<std::chrono::seconds>(time); }

}  // namespace

Duration fromSeconds(double seconds) {
  if (std::isnan(seconds)) seconds = kCenturySeconds;
  return Duration(std::llround(std::clamp(seconds, -kCenturySeconds, kCenturySeconds) * 1e3));
}

Duration doubling(Duration first, int tries, Duration maximum) {
  return std::min(maximum, fromSeconds(std::ldexp(inSeconds(first), std::clamp(tries - 1, 0, 40))));
}

Result<Duration> parseDuration(std::string_view text) {
  double seconds = 0;
  std::string_view rest = text;
  do {
    double count = 0;
    const bool hasCount = readDecimal(takeWhile(rest, "0123456789."), count);
    const auto* unit = std::ranges::find(kUnits, takeWhile(rest, "dhms"), &Unit::suffix);
    if (!hasCount || unit == kUnits.end()) {
      return fail(fmt::format("\"{}\" is not a duration; write it like 90s, 10m, 1h30m or 2d", text));
    }
    seconds += count * inSeconds(unit->length);
  } while (!rest.empty());
  return fromSeconds(seconds);
}

std::string formatDuration(Duration duration) {
  if (duration <= 0s) return "0s";
  if (duration < 1s) return fmt::format("{}ms", duration.count());
  duration = std::chrono::round<std::chrono::seconds>(duration);
  const auto* unit = std::ranges::find_if(kUnits, [&](const Unit& each) { return duration >= each.length; });
  std::string text = fmt::format("{}{}", duration / unit->length, unit->suffix);
  const Unit& smaller = *(unit + 1);
  if (const auto rest = duration % unit->length / smaller.length; rest > 0) {
    text += fmt::format("{}{}", rest, smaller.suffix);
  }
  return text;
}

Result<Time> parseTime(std::string_view text) {
  const auto bad = [&] {
    return fail(fmt::format("\"{}\" is not a time; write it like 2027-01-02T15:04:05Z", text));
  };
  const std::string terminated(text);
  std::tm parts{};
  const char* end = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (end == nullptr) return bad();

  std::string_view rest(end);
  double fraction = 0;
  if (rest.starts_with('.') && !readDecimal(takeWhile(rest, "0123456789."), fraction)) return bad();

  std::tm zone{};
  end = strptime(terminated.c_str() + (terminated.size() - rest.size()), "%z", &zone);
  if (end == nullptr || *end != '\0') return bad();
  return Time(std::chrono::seconds(timegm(&parts) - zone.tm_gmtoff)) + fromSeconds(fraction);
}

std::string formatTime(Time time) {
  if (fractionOf(time) == 0ms) return formatToSecond(time) + "Z";
  return fmt::format("{}.{:03}Z", formatToSecond(time), fractionOf(time).count());
}

std::string formatMicroTime(Time time) {
  return fmt::format("{}.{:03}000Z", formatToSecond(time), fractionOf(time).count());
}

}  // namespace trimtab
