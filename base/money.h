// Dollars and dollars an hour, as types that cannot be confused:
//
//   Money bill = HourlyRate::fromUsd(8.71) * 90min;
#pragma once

#include <compare>
#include <cstdint>
#include <string>

#include "base/time.h"

namespace trimtab {

// Rounds to whole millionths, and saturates far enough from the limit that sums cannot overflow.
std::int64_t toMicros(double usd);

// Counted in millionths of a dollar, so that sums are exact.
template <class Unit>
struct Dollars {
  std::int64_t micros = 0;

  static Dollars fromUsd(double usd) { return {toMicros(usd)}; }
  double usd() const { return static_cast<double>(micros) / 1e6; }

  Dollars operator+(Dollars other) const { return {micros + other.micros}; }
  Dollars operator-(Dollars other) const { return {micros - other.micros}; }
  Dollars operator*(double factor) const { return fromUsd(usd() * factor); }
  Dollars& operator+=(Dollars other) { return *this = *this + other; }
  auto operator<=>(const Dollars&) const = default;
};

using Money = Dollars<struct Total>;
using HourlyRate = Dollars<struct PerHour>;

inline Money operator*(HourlyRate rate, Duration duration) {
  return Money::fromUsd(rate.usd() * inHours(duration));
}

// "$1,234.56"; amounts under a dollar keep more digits.
std::string formatMoney(Money money);
// "$8.71/h".
std::string formatRate(HourlyRate rate);

// A running total that never falls: what is settled, plus a rate that has applied since an instant.
struct Meter {
  Money settled;
  Time since;
  HourlyRate rate;

  Money at(Time now) const { return now > since ? settled + rate * (now - since) : settled; }
  void changeRate(HourlyRate next, Time now);
  bool operator==(const Meter&) const = default;
};

}  // namespace trimtab
