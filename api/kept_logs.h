// The ends of a job's logs, kept in ConfigMaps that the job owns so that they outlive its pods and nodes.
#pragma once

#include "api/common.h"

namespace trimtab::api {

// The ConfigMaps form a ring, so each attempt replaces the one that was this many before it.
inline constexpr int kAttemptsWithLogs = 5;

struct KeptLogs {
  int attempt = 0;
  std::map<int, std::string> byRank;
};

std::string keptLogsName(const Meta& job, int attempt);
Json toConfigMap(const Meta& job, const KeptLogs& logs);
// Returns nothing if the ConfigMap is not this job's.
std::optional<KeptLogs> parseKeptLogs(const Meta& job, const Json& configMap);

}  // namespace trimtab::api
