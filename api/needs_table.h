// What a job's pod needs on each accelerator. Private to api/.
#pragma once

#include <array>

#include "api/job_spec.h"

namespace trimtab::api {

struct NeedsTable {
  // Accelerators that need the same share one entry.
  std::vector<std::shared_ptr<const PodNeeds>> variants;
  // The index is a Family. The value is null if the job cannot run there.
  std::array<const PodNeeds*, 3> byFamily{};
  // The key is an accelerator that an override names. The value is null if it has not been worked out.
  std::map<std::string, const PodNeeds*> byAccelerator;
};

// Overrides can be combined in hundreds of ways, each with a copy of the template, so only the first few are
// worked out.
NeedsTable tabulateNeeds(const JobSpec& spec);
PodNeeds computeNeeds(const JobSpec& spec, const std::string& accelerator);

}  // namespace trimtab::api
