// Judges a smoke test's steps, and each assumption that docs/platform/gke.md lists. Nothing here does I/O.
#pragma once

#include "cli/smoke_evidence.h"
#include "cli/smoke_plan.h"

namespace trimtab::cli {

struct Finding {
  // Held needs evidence from this run. Without any, a finding is Unchecked.
  enum class Verdict { Held, Broken, Unchecked };
  Verdict verdict = Verdict::Unchecked;
  std::string detail;
  std::string cure;
  std::string id;
  std::string claim;
};

struct SmokeReport {
  std::vector<Finding> steps;
  std::vector<Finding> assumptions;
  bool cutShort = false;

  bool anyBroken() const;
};

SmokeReport judge(const SmokePlan& plan, const SmokeEvidence& seen);

}  // namespace trimtab::cli
