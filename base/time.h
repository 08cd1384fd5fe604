// Instants and durations, to the millisecond. Nothing here reads a clock; see clock.h.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/result.h"

namespace trimtab {

using Duration = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Duration>;
using namespace std::chrono_literals;

inline constexpr Time kNever = Time::max();

constexpr double inSeconds(Duration duration) { return static_cast<double>(duration.count()) / 1e3; }
constexpr double inHours(Duration duration) { return inSeconds(duration) / 3600; }

// Saturates at a century, so that adding the result to any real instant cannot overflow.
Duration fromSeconds(double seconds);

// Returns `first` for the first try, and twice as much for each later one, but never more than `maximum`.
Duration doubling(Duration first, int tries, Duration maximum);

// "90s", "1h30m", "1.5d", "250ms".
Result<Duration> parseDuration(std::string_view text);
// For people: the two largest units, such as "2d3h" or "45s".
std::string formatDuration(Duration duration);

// RFC 3339.
Result<Time> parseTime(std::string_view text);
std::string formatTime(Time time);
// "2026-12-25", in UTC.
inline std::string formatDate(Time time) { return formatTime(time).substr(0, 10); }
// With exactly six fractional digits, as Leases demand.
std::string formatMicroTime(Time time);

}  // namespace trimtab
