// Holds the stored meters against what the machines really cost.
#pragma once

#include "tests/invariants/truth.h"

namespace trimtab::invariants {

class Auditor {
 public:
  // Once a tick. `clearSighted` is how long the operator has had a current view of everything.
  void audit(Truth& truth, Duration clearSighted);

 private:
  // A job pays at least for the time its trainers ran, and at most for the time it claimed chips.
  struct Bounds {
    Money minimum;
    Money maximum;
  };

  void auditRates(const Truth& truth, Duration clearSighted);
  void auditJob(const Truth& truth, Job& modelled);

  std::map<std::string, Bounds> bounds_;
  HourlyRate bill_;
  Time agreedAt_ = kStart;
};

}  // namespace trimtab::invariants
