#include "base/money.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace trimtab {

std::int64_t toMicros(double usd) {
  constexpr double kMaxUsd = 1e11;
  return std::llround(std::clamp(std::isnan(usd) ? kMaxUsd : usd, -kMaxUsd, kMaxUsd) * 1e6);
}

std::string formatMoney(Money money) {
  const double usd = std::abs(money.usd());
  const int decimals = usd == 0 || usd >= 1 ? 2 : (usd >= 0.01 ? 3 : 4);
  std::string digits = fmt::format("{:.{}f}", usd, decimals);
  for (auto group = digits.find('.'); group > 3; group -= 3) digits.insert(group - 3, ",");
  return (money.micros < 0 ? "-$" : "$") + digits;
}

std::string formatRate(HourlyRate rate) { return formatMoney(rate * 1h) + "/h"; }

void Meter::changeRate(HourlyRate next, Time now) {
  // An idle meter stays as it is, so that it gives no cause for a write.
  if (rate == HourlyRate{} && next == rate && since != Time{}) return;
  settled = at(now);
  since = std::max(since, now);
  rate = next;
}

}  // namespace trimtab
