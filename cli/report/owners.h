// Which workload a pod belongs to.
#pragma once

#include "base/json.h"

namespace trimtab::report {

struct Owner {
  std::string kind;
  std::string name;
  Labels labels;
  bool resumable = false;
  bool usesXla = false;
};

// Of a pod, or of the pods of a batch Job.
Owner ownerOfPod(const Json& pod);
Owner ownerOfJob(const Json& job);

// For a pod that is gone: its name without what controllers append, from the longest guess to the shortest.
std::vector<std::string> stemsOf(const std::string& podName);

}  // namespace trimtab::report
