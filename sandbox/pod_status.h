// The status that a kubelet writes for a pod. It follows the recordings in tests/fixtures/kubelet.
#pragma once

#include <vector>

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace trimtab::sandbox {

inline constexpr const char* kEvicted = "Evicted";

enum class Role { Init, Sidecar, Main };

struct ContainerRecord {
  Json spec;
  Role role = Role::Main;
  bool running = false;
  std::optional<Time> startTime;
  std::optional<int> exitCode;
  Time exitTime;
  int restarts = 0;
  std::string reason;  // why it waits or how it ended, if that is anything unusual
  std::string message;
};

// A kubelet writes one status when a pod's last container ends, and another once it has cleaned up.
enum class PodStage { Rejected, Mounting, Live, Exited, CleanedUp };

struct PodRecord {
  PodStage stage = PodStage::Mounting;
  std::vector<ContainerRecord> containers;
  Time startTime;
  std::string ip;      // empty until its volumes are mounted
  std::string reason;  // why the kubelet stopped or rejected it
  std::string message;
  bool disrupted = false;  // the cause was the node, and not the pod
};

Json statusOf(const PodRecord& pod);

}  // namespace trimtab::sandbox
