#include "core/progress/frames.h"

#include <algorithm>

#include <re2/re2.h>

namespace trimtab::progress {
namespace {

// This is enough to hold a timestamp or a bar's counter, so it occurs only once in a log.
constexpr std::size_t kEndingBytes = 512;

// Removes the timestamp from the start of the line.
std::optional<Time> takeTimestamp(std::string_view& line) {
  constexpr std::size_t kMaxLength = 40;
  const std::size_t space = line.substr(0, kMaxLength).find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const auto at = parseTime(line.substr(0, space));
  if (!at) return std::nullopt;
  line.remove_prefix(space + 1);
  return *at;
}

// Returns how many bytes at the start of the tail have been read before. It may begin within the `ending`.
std::size_t overlapOf(std::string_view tail, std::string_view ending) {
  constexpr std::size_t kMinOverlap = 16;
  if (const std::size_t at = tail.find(ending); at != std::string_view::npos) return at + ending.size();
  // The kubelet stamps the start of a tail even if that is in the middle of a line.
  std::string_view unstamped = tail;
  takeTimestamp(unstamped);
  for (; ending.size() >= kMinOverlap; ending.remove_prefix(1)) {
    if (tail.starts_with(ending)) return ending.size();
    if (unstamped.starts_with(ending)) return tail.size() - unstamped.size() + ending.size();
  }
  return 0;
}

}  // namespace

std::string withoutTerminalCodes(std::string_view drawn) {
  static const RE2 kCode(R"(\x1b\[[0-9;?]*[A-Za-z]|\x08+)", RE2::Latin1);
  std::string text(drawn);
  RE2::GlobalReplace(&text, kCode, "");
  return text;
}

std::vector<Frame> FrameReader::read(std::string_view tail) {
  if (tail.empty()) return {};
  const std::size_t known = overlapOf(tail, ending_);
  ending_ = tail.substr(tail.size() - std::min(tail.size(), kEndingBytes));

  std::vector<Frame> frames;
  for (std::size_t start = 0, end = 0; (end = tail.find_first_of("\r\n", start)) != std::string_view::npos;
       start = end + 1) {
    if (end < known) continue;
    std::string_view drawn = tail.substr(start, end - start);
    const auto at = start == 0 || tail[start - 1] == '\n' ? takeTimestamp(drawn) : std::nullopt;
    if (drawn.empty()) continue;
    frames.push_back({.text = withoutTerminalCodes(drawn),
                      .at = at,
                      .nested = drawn.find("\x1b[A") != std::string_view::npos,
                      .mayLackStart = start == 0});
  }
  return frames;
}

}  // namespace trimtab::progress
