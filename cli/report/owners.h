// Which workload a pod belongs to.
#pragma once

#include "metrics/past_objects.h"

namespace trimtab::report {

struct Owner {
  std::string kind;
  std::string name;
  Labels labels;
  bool resumable = false;
  bool usesXla = false;

  // The labels of an object that has gone have the names that kube-state-metrics gave them, and this finds
  // those too.
  std::string label(const std::string& key) const;
};

// Of a pod, or of the pods of a batch Job.
Owner ownerOfPod(const Json& pod);
Owner ownerOfJob(const Json& job);
Owner ownerOfPastPod(const std::string& name, const metrics::PastPod& pod);

// For a pod that is gone: its name without what controllers append, from the longest guess to the shortest.
std::vector<std::string> stemsOf(const std::string& podName);

}  // namespace trimtab::report
