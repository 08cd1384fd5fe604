#include "cli/convert/gang.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::cli {

void Remarks::note(std::string text) {
  if (std::ranges::count(notes, text) == 0) notes.push_back(std::move(text));
}

void Remarks::refuse(std::string reason) {
  if (refusal.empty()) refusal = std::move(reason);
}

void Remarks::noteOthers(const Json& object, const std::string& path,
                         std::initializer_list<std::string_view> taken) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    if (!isAnyOf(key, taken) && !value.is_null()) note(fmt::format("{}.{} is not carried over", path, key));
  }
}

std::int64_t Remarks::count(const Json& object, const std::string& path, const char* key,
                            std::int64_t fallback, std::int64_t minimum) {
  constexpr std::int64_t kMaxCount = std::numeric_limits<std::int32_t>::max();
  constexpr std::size_t kMaxQuoted = 40;
  const Json& value = jsonAt(object, {key});
  if (value.is_null()) return fallback;
  if (value.is_number_integer() && value >= minimum && value <= kMaxCount) return value.get<std::int64_t>();
  refuse(fmt::format("{}.{} is {}; write a whole number of {} or more, without quotes", path, key,
                     shorten(dumpJson(value), kMaxQuoted), minimum));
  return fallback;
}

void takeRunPolicy(const Json& policy, const std::string& path, Gang& gang, Remarks& remarks) {
  for (const auto& [from, to] :
       {std::pair{"backoffLimit", "retries"}, {"ttlSecondsAfterFinished", "ttlSecondsAfterFinished"}}) {
    if (const auto value = remarks.count(policy, path, from, -1); value >= 0) gang.spec[to] = value;
  }
  if (const Json& suspend = jsonAt(policy, {"suspend"}); !suspend.is_null() && suspend != Json(false))
    gang.spec["suspend"] = suspend;
  if (const auto seconds = remarks.count(policy, path, "activeDeadlineSeconds", 0); seconds > 0) {
    gang.spec["goal"]["deadline"] = fmt::format("{}s", seconds);
    remarks.note("activeDeadlineSeconds became goal.deadline, which steers the job and never kills it");
  }
}

void noteDifferences(const Json& pod, const std::string& path, const Gang& gang, Remarks& remarks) {
  constexpr std::size_t kMaxListBytes = 300;
  std::vector<std::string> places;
  for (const Json& change : Json::diff(gang.pod, pod)) {
    const std::string place = textAt(change, {"path"});
    if (places.empty() || places.back() != place) places.push_back(place);
  }
  if (places.empty()) return;
  remarks.note(fmt::format("{} is not carried over, because every rank runs {}. They differ at {}", path,
                           gang.path, shorten(join(places, ", "), kMaxListBytes)));
}

}  // namespace trimtab::cli
