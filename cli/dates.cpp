#include "cli/dates.h"

#include <algorithm>

#include <fmt/core.h>

#include "api/ledger.h"

namespace trimtab::cli {
namespace {

// An instant is a range of no length.
Result<TimeRange> parseMoment(const char* flag, const std::string& text, Time now) {
  if (const auto day = parseTime(text + "T00:00:00Z"); day && formatDate(*day) == text)
    return TimeRange{*day, *day + 24h};
  if (const auto month = parseTime(text + "-01T00:00:00Z"); month && formatDate(*month) == text + "-01")
    return TimeRange{*month, api::monthStart(api::dayOf(*month), 1)};
  if (const auto time = parseTime(text)) return TimeRange{*time, *time};
  if (const auto ago = parseDuration(text)) return TimeRange{now - *ago, now - *ago};
  return fail(fmt::format(
      "{}: \"{}\" is not a date; write it like 2026-11-30, 2026-11, 2026-11-30T18:00:00Z or 7d", flag, text));
}

}  // namespace

Result<TimeRange> parseRange(const std::string& since, const std::string& until, Time now) {
  const auto first = parseMoment("--since", since, now);
  if (!first) return fail(first.error());
  const auto last = until.empty() ? TimeRange{now, now} : parseMoment("--until", until, now);
  if (!last) return fail(last.error());
  if (first->start >= now)
    return fail("--since: must be in the past; dates are in UTC, where it is now " + formatTime(now));
  if (last->end <= first->start)
    return fail("--until: must be after --since, which is " + since + "; give an earlier --since");
  return TimeRange{first->start, std::min(last->end, now)};
}

}  // namespace trimtab::cli
