#include "api/names.h"

#include <algorithm>
#include <span>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::api {

std::string jobLabelValue(const std::string& jobName) {
  constexpr std::size_t kMaxLabel = 63;
  return jobName.size() <= kMaxLabel ? jobName
                                     : fmt::format("{}-{}", jobName.substr(0, 54), stableHash(jobName));
}

std::string stemOf(const Meta& meta) {
  // A Service's name must start with a letter, and has no dots.
  const bool startsWithLetter = !meta.name.empty() && meta.name[0] >= 'a' && meta.name[0] <= 'z';
  std::string name = ((startsWithLetter ? "" : "j") + meta.name).substr(0, 36);
  std::ranges::replace(name, '.', '-');
  return fmt::format("{}-{}", name, stableHash(meta.uid));
}

std::string batchJobName(const Meta& job, int attempt, int slice) {
  return fmt::format("{}-{}{}", stemOf(job), attempt, slice == 0 ? "" : fmt::format("s{}", slice));
}

std::string workloadName(const std::string& first, int slice) {
  return slice == 0 ? first : fmt::format("{}-{}", first, slice);
}

std::string requestName(const std::string& stem, const std::string& pool) {
  return stem + "-" + stableHash(pool).substr(0, 4);
}

bool isAttemptPodName(const std::string& name) {
  // Such a name has the form NAME-HASH-ATTEMPT-INDEX-RANDOM.
  const auto parts = split(name, '-');
  if (parts.size() < 5) return false;
  const auto only = [](const std::string& part, const char* characters) {
    return !part.empty() && part.find_first_not_of(characters) == std::string::npos;
  };
  const auto tail = std::span(parts).last(4);
  return tail[0].size() == 8 && only(tail[0], "0123456789abcdef") && only(tail[1], "0123456789s") &&
         only(tail[2], "0123456789");
}

}  // namespace trimtab::api
