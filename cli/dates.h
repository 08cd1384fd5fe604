// The flags --since and --until.
#pragma once

#include <string>

#include "base/time.h"

namespace trimtab::cli {

struct TimeRange {
  Time start;
  Time end;
};

// Each is a date, a month, an RFC 3339 time, or a duration before now. Dates and months are in UTC, and the
// range includes both of them. An empty `until` means now, and the range never ends later than that.
Result<TimeRange> parseRange(const std::string& since, const std::string& until, Time now);

}  // namespace trimtab::cli
