#include "base/text.h"

#include <algorithm>
#include <cstdint>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

namespace trimtab {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string> split(std::string_view text, char separator) {
  return absl::StrSplit(std::string(text), separator);
}

std::string trim(std::string_view text) {
  return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
}

bool isAnyOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

std::string counted(long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shorten(std::string text, std::size_t maximum) {
  if (text.size() <= maximum) return text;
  std::size_t end = maximum - 3;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) --end;
  text.resize(end);
  return text + "...";
}

std::string stableHash(std::string_view text) {
  std::uint32_t hash = 2166136261U;  // FNV-1a
  for (const char character : text) hash = (hash ^ static_cast<unsigned char>(character)) * 16777619U;
  return fmt::format("{:08x}", hash);
}

std::string escapeMarkup(std::string_view text) {
  std::string safe;
  for (const char character : text) {
    if (std::string_view("&<>\"'").find(character) != std::string_view::npos) {
      safe += fmt::format("&#{};", static_cast<int>(character));
    } else {
      safe += static_cast<unsigned char>(character) < ' ' ? ' ' : character;
    }
  }
  return safe;
}

}  // namespace trimtab
