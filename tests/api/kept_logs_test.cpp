#include "api/kept_logs.h"

#include <set>

#include <gmock/gmock.h>

namespace trimtab::api {
namespace {

TEST(KeptLogs, OfTheSixthAttemptReplaceThoseOfTheFirst) {
  Meta job;
  job.name = "run";
  job.uid = "1234";
  std::set<std::string> names;
  for (int attempt = 1; attempt <= 5; ++attempt) names.insert(keptLogsName(job, attempt));
  EXPECT_EQ(names.size(), 5);
  EXPECT_EQ(keptLogsName(job, 6), keptLogsName(job, 1));
}

}  // namespace
}  // namespace trimtab::api
