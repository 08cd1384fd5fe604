// trimtab doctor: checks everything that Trimtab depends on, and gives the cure for each failure.
#pragma once

#include <set>

#include "api/enums.h"
#include "cli/session.h"

namespace trimtab::cli {

struct Check {
  enum class Verdict { Ok, Warn, Fail };
  Verdict verdict = Verdict::Ok;
  std::string subject;
  std::string detail;
  std::string cure;
};

std::vector<Check> examine(Session& session, Time now);
std::string checksText(const std::vector<Check>& checks, bool asJson);

// Checks Prometheus. `families` are the kinds of chip that have nodes now.
void examineMetrics(std::vector<Check>& checks, Session& session, const std::set<api::Family>& families,
                    const std::set<std::string>& stepMetrics, bool installed);

}  // namespace trimtab::cli
