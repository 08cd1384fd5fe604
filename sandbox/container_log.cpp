#include "sandbox/container_log.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>

namespace trimtab::sandbox {
namespace {

constexpr std::size_t kMaxLineBytes = 16UL << 10U;
// The kubelet rotates a log at this size, and serves only the newest file.
constexpr std::size_t kMaxFileBytes = 10UL << 20U;
// One look takes in no more than this, so that a container that floods its log holds up no other.
constexpr std::size_t kMaxBytesAtOnce = 1UL << 20U;

}  // namespace

void ContainerLog::add(Time at, std::string text) {
  if (bytes_ > kMaxFileBytes) {
    records_.clear();
    bytes_ = 0;
  }
  bytes_ += text.size() + sizeof(Record);
  records_.push_back({at, std::move(text)});
}

void ContainerLog::collect(Time now, bool exited) {
  for (Stream& stream : streams_) {
    std::error_code missing;
    const std::size_t size = std::filesystem::file_size(stream.file, missing);
    if (!missing && size > stream.offset) {
      stream.offset = std::max(stream.offset, size - std::min(size, kMaxBytesAtOnce));
      std::string fresh(size - stream.offset, '\0');
      std::ifstream(stream.file)
          .seekg(static_cast<long>(stream.offset))
          .read(fresh.data(), std::ssize(fresh));
      stream.offset = size;
      stream.pending += fresh;
    }
    std::string_view rest = stream.pending;
    while (!rest.empty()) {
      const std::size_t lineEnd = rest.substr(0, kMaxLineBytes + 1).find('\n');
      if (lineEnd == std::string_view::npos && rest.size() <= kMaxLineBytes && !exited) break;
      const std::string_view text =
          rest.substr(0, lineEnd == std::string_view::npos ? kMaxLineBytes : lineEnd + 1);
      rest.remove_prefix(text.size());
      add(now,
          text.ends_with("\r\n") ? std::string(text.substr(0, text.size() - 2)) + '\n' : std::string(text));
    }
    stream.pending = std::string(rest);
  }
}

std::string ContainerLog::read(const LogQuery& query) const {
  std::string text;
  bool atLineStart = true;
  for (const Record& record :
       std::span(records_).last(std::min(records_.size(), query.tailLines.value_or(records_.size())))) {
    if (record.at >= query.since) {
      // A kubelet's timestamps have nine decimals.
      if (query.timestamps && atLineStart) text += formatMicroTime(record.at).insert(26, "000") + ' ';
      text += record.text;
    }
    atLineStart = record.text.ends_with('\n');
  }
  return text.substr(0, query.limitBytes.value_or(text.size()));
}

}  // namespace trimtab::sandbox
