#include "base/quantity.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <fmt/core.h>

namespace trimtab {
namespace {

struct Suffix {
  std::string_view text;
  double factor;
};

// clang-format off
constexpr std::array<Suffix, 16> kQuantitySuffixes{{
    {"", 1}, {"n", 1e-9}, {"u", 1e-6}, {"m", 1e-3},
    {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}, {"P", 1e15}, {"E", 1e18},
    {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}}};
constexpr std::array<Suffix, 9> kCountSuffixes{{
    {"", 1}, {"k", 1e3}, {"K", 1e3}, {"m", 1e6}, {"M", 1e6}, {"b", 1e9}, {"B", 1e9}, {"t", 1e12}, {"T", 1e12}}};
// clang-format on

std::optional<double> parseScaled(std::string_view text, std::span<const Suffix> suffixes) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const auto suffix = std::ranges::find(suffixes, std::string_view(end, text.end()), &Suffix::text);
  if (error != std::errc() || suffix == suffixes.end()) return std::nullopt;
  value *= suffix->factor;
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

Result<double> parseQuantity(std::string_view text) {
  if (const auto value = parseScaled(text, kQuantitySuffixes)) return *value;
  return fail(fmt::format("\"{}\" is not a quantity; write it like 160Gi", text));
}

Result<double> parseCount(std::string_view text) {
  if (const auto value = parseScaled(text, kCountSuffixes)) return *value;
  return fail(fmt::format("\"{}\" is not a count; write it like 350M, 8B or 8e9", text));
}

}  // namespace trimtab
