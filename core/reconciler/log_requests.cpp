#include "core/reconciler/log_requests.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace trimtab::core {

void LogTail::absorb(std::string_view text, Time now) {
  constexpr std::size_t kEndingBytes = 256;
  if (text.size() >= kMaxLogBytes && std::exchange(lines, kMinTailLines) > kMinTailLines) return;
  if (text.size() < kMaxLogBytes / 4) lines = std::min(2 * lines, kMaxTailLines);
  const std::string last = stableHash(text.substr(text.size() - std::min(text.size(), kEndingBytes)));
  if (std::exchange(ending, last) != last) grewAt = now;
  reading = tracker.read(text);
  readAt = now;
}

bool isLogGone(std::string_view text) {
  return text.starts_with("unable to retrieve container logs for ") ||
         text.starts_with("failed to try resolving symlinks");
}

std::string endToKeep(std::string_view text) {
  std::string shown;
  for (const std::string& line : split(text, '\n')) {
    const std::string_view written = std::string_view(line).substr(0, line.find_last_not_of('\r') + 1);
    shown.append(written.substr(written.rfind('\r') + 1)).push_back('\n');
  }
  if (text.empty() || text.ends_with('\n')) shown.pop_back();
  if (shown.size() <= kMaxKeptBytes) return shown;
  const std::size_t cut = shown.size() - kMaxKeptBytes;
  const std::size_t nextLine = shown.find('\n', cut) + 1;
  return shown.substr(nextLine - cut < kMaxKeptBytes / 2 ? nextLine : cut);
}

std::string withEnding(const std::string& kept, const std::string& terminationMessage) {
  const std::string ending = endToKeep(terminationMessage + "\n");
  return kept.ends_with(ending) ? kept : endToKeep(kept + "[The log ended with these lines.]\n" + ending);
}

}  // namespace trimtab::core
