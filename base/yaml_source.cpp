#include "base/yaml_source.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.h"

namespace trimtab::yaml_reader {
namespace {

// yaml-cpp queues every token of a [...] or {...} before it reports the first, at some 200 bytes for each
// bracket or comma. Only a limit on the file itself can bound that queue.
constexpr std::size_t kMaxFileMiB = 4;
constexpr int kMaxSeparators = 400'000;

Result<> checkCharacters(std::string_view text) {
  const bool utf16 = isUtf16(text);
  int line = 1;
  int separators = 0;
  for (const char character : text) {
    if (character == '\n') ++line;
    if (character == '\0' && !utf16)
      return fail(fmt::format("line {}: a NUL byte, so this is not text", line));
    if ((character == '[' || character == '{' || character == ',') && ++separators > kMaxSeparators)
      return fail(fmt::format("line {}: more than {} commas and opening brackets", line, kMaxSeparators));
  }
  return {};
}

// yaml-cpp does not take a lone carriage return as a line break, though YAML does.
void replaceLoneReturns(std::string& text) {
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
}

// JSON may escape an emoji as two halves, such as \ud83d\ude00, which YAML does not allow.
// REQUIRES: `json` is valid JSON.
std::string joinSurrogates(std::string_view json) {
  std::string joined;
  while (!json.empty()) {
    const bool isPair = (json.starts_with("\\ud") || json.starts_with("\\uD")) && json[3] >= '8';
    const std::size_t escapeSize = isPair ? 12 : 2;
    const std::string_view piece = json.substr(0, json.front() == '\\' ? escapeSize : 1);
    joined += isPair ? parseJson(fmt::format("\"{}\"", piece))->get<std::string>() : piece;
    json.remove_prefix(piece.size());
  }
  return joined;
}

}  // namespace

Result<std::string> prepareSource(std::string text) {
  if (text.size() > kMaxFileMiB << 20U)
    return fail(fmt::format("larger than the limit of {} MiB for YAML", kMaxFileMiB));
  if (!isUtf16(text)) replaceLoneReturns(text);
  if (const auto checked = checkCharacters(text); !checked) return fail(checked.error());
  if (isUtf16(text)) return text;

  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (Json::accept(text)) text = joinSurrogates(text);
  // kubectl ends the last line. The empty comment is for yaml-cpp, which overlooks an unclosed quote if the
  // file ends with a line break.
  return text + (text.ends_with('\n') ? "#" : "\n#");
}

bool isUtf16(std::string_view text) { return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"); }

}  // namespace trimtab::yaml_reader
