#include "api/kept_logs.h"

#include <charconv>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "api/names.h"
#include "api/training_job.h"

namespace trimtab::api {
namespace {

constexpr std::string_view kRankPrefix = "rank-";

int numberIn(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

std::string keptLogsName(const Meta& job, int attempt) {
  return fmt::format("{}-log-{}", stemOf(job), attempt % kAttemptsWithLogs);
}

Json toConfigMap(const Meta& job, const KeptLogs& logs) {
  Json data = Json::object();
  for (const auto& [rank, text] : logs.byRank) data[fmt::format("{}{}", kRankPrefix, rank)] = text;
  const Json owner = {
      {"apiVersion", kApiVersion}, {"kind", TrainingJob::kKind}, {"name", job.name}, {"uid", job.uid}};
  return {{"metadata",
           {{"name", keptLogsName(job, logs.attempt)},
            {"labels",
             {{kJobLabel, jobLabelValue(job.name)},
              {kJobUidLabel, job.uid},
              {kAttemptLabel, std::to_string(logs.attempt)}}},
            {"ownerReferences", Json::array({owner})}}},
          {"data", std::move(data)}};
}

std::optional<KeptLogs> parseKeptLogs(const Meta& job, const Json& configMap) {
  if (textAt(configMap, {"metadata", "labels", kJobUidLabel}) != job.uid) return std::nullopt;
  KeptLogs logs{numberIn(textAt(configMap, {"metadata", "labels", kAttemptLabel}))};
  for (auto& [key, text] : labelsAt(configMap, {"data"})) {
    if (key.starts_with(kRankPrefix)) logs.byRank[numberIn(key.substr(kRankPrefix.size()))] = std::move(text);
  }
  return logs;
}

}  // namespace trimtab::api
