#include "base/time.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <absl/time/time.h>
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

std::string formatUtc(const char* format, Time time) {
  return absl::FormatTime(format, absl::FromUnixMillis(time.time_since_epoch().count()), absl::UTCTimeZone());
}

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
  absl::Time parsed;
  // Abseil also reads "infinite-future", and years that no Kubernetes timestamp has.
  if (!absl::ParseTime(absl::RFC3339_full, std::string(text), &parsed, nullptr) ||
      absl::AbsDuration(parsed - absl::UnixEpoch()) > absl::Hours(10'000 * 366 * 24))
    return fail(fmt::format("\"{}\" is not a time; write it like 2027-01-02T15:04:05Z", text));
  return Time(Duration(absl::ToUnixMillis(parsed)));
}

std::string formatTime(Time time) {
  return formatUtc(time.time_since_epoch() % 1s == 0ms ? "%Y-%m-%dT%H:%M:%SZ" : "%Y-%m-%dT%H:%M:%E3SZ", time);
}

std::string formatMicroTime(Time time) { return formatUtc("%Y-%m-%dT%H:%M:%E6SZ", time); }

}  // namespace trimtab
