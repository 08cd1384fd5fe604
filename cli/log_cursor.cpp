#include "cli/log_cursor.h"

#include <algorithm>
#include <utility>

#include "base/time.h"

namespace trimtab::cli {

std::string LogCursor::reopen() {
  catchingUp_ = sawAnything();
  toSkip_ = printed_;
  header_.clear();
  inLine_ = false;
  return sawAnything() ? formatTime(std::chrono::floor<std::chrono::seconds>(*parseTime(stamp_))) : "";
}

// A line without a timestamp is the rest of an older one, or the kubelet's own message.
void LogCursor::beginLine(const std::string& stamp) {
  inLine_ = true;
  skipsLine_ = !parseTime(stamp) || (catchingUp_ && stamp < stamp_);
  if (skipsLine_) return;
  catchingUp_ = false;
  if (std::exchange(stamp_, stamp) != stamp) printed_ = toSkip_ = 0;
}

std::string LogCursor::take(std::string_view piece) {
  constexpr std::size_t kMaxStampBytes = 40;
  std::string fresh;
  while (!piece.empty()) {
    if (!inLine_) {
      const char next = piece.front();
      if (next == ' ' || next == '\n' || header_.size() == kMaxStampBytes) {
        beginLine(std::exchange(header_, {}));
      } else {
        header_ += next;
      }
      if (next != '\n') piece.remove_prefix(1);
      continue;
    }
    const std::string_view text = piece.substr(0, std::min(piece.find('\n'), piece.size()) + 1);
    piece.remove_prefix(text.size());
    inLine_ = !text.ends_with('\n');
    if (skipsLine_) continue;
    const std::size_t known = std::min(toSkip_, text.size());
    toSkip_ -= known;
    printed_ += text.size() - known;
    fresh += text.substr(known);
  }
  return fresh;
}

std::string linesSince(std::string_view before, std::string_view after) {
  for (std::string_view* text : {&before, &after}) *text = text->substr(0, text->rfind('\n') + 1);
  // The later one begins with the end of the earlier, and perhaps in the middle of a line.
  for (std::size_t length = std::min(before.size(), after.size()); length > 0; --length) {
    if (after[length - 1] == '\n' && before.ends_with(after.substr(0, length)))
      return std::string(after.substr(length));
  }
  return std::string(after);
}

}  // namespace trimtab::cli
