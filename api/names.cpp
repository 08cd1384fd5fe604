#include "api/names.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::api {

std::string jobLabelValue(const std::string& jobName) {
  constexpr std::size_t kLongestLabel = 63;
  return jobName.size() <= kLongestLabel ? jobName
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

}  // namespace trimtab::api
