// The API's enumerations, and how manifests spell them.
#pragma once

#include <array>
#include <string_view>

namespace trimtab::api {

// In a pool of the Cpu family, a chip is one vCPU together with its share of the node's memory.
enum class Family { Gpu, Tpu, Cpu };
enum class Capacity { Spot, OnDemand, Reserved, FlexStart };
enum class Optimize { Cost, Time };
enum class Scaling { Autoscaler, Operator, Fixed };
enum class Framework { Jax, PyTorch, TensorFlow, Other };
enum class Architecture { Transformer, Convolutional, Sparse, Other };
enum class Precision { Fp32, Bf16, Fp16, Fp8 };
enum class Method { Full, Lora, Qlora };
enum class CapacityPolicy { PreferSpot, SpotOnly, OnDemand };
enum class Rightsizing { Auto, Recommend, Disabled };
enum class Phase { Pending, Provisioning, Running, Migrating, Suspended, Succeeded, Failed };
enum class SpeedSource { Unknown, Estimated, Measured };
enum class AttemptEnd {
  Finished,
  Moved,
  Paused,
  Preempted,
  Failed,
  OutOfMemory,
  Suspended,
  NotStarted,
  Stalled,
  Edited,
  Displaced
};
// Why an attempt ended, if it neither finished nor was stopped on purpose. core/state/causes.h says what
// follows.
enum class Cause {
  Crashed,
  LimitExceeded,
  HostOutOfMemory,
  ChipsOutOfMemory,
  Stalled,
  ImagePullFailed,
  CannotStart,
  Unschedulable,
  PodRefused,
  OverQuota,
  NodeRefused,
  NodePressure,
  NodeLost,
  PodRemoved,
  SpotPreempted
};
enum class Fault { Job, Node, Provider };
enum class Provisioning { Standard, Spot, Preemptible, FlexStart };
enum class MovePurpose { Consolidation, Maintenance, Edit };
enum class StepSignal { Gauge, Log };
enum class SelectorOperator { In, NotIn, Exists, DoesNotExist, Gt, Lt };

constexpr auto spellings(Family) { return std::array{"gpu", "tpu", "cpu"}; }
constexpr auto spellings(Capacity) { return std::array{"Spot", "OnDemand", "Reserved", "FlexStart"}; }
constexpr auto spellings(Optimize) { return std::array{"Cost", "Time"}; }
constexpr auto spellings(Scaling) { return std::array{"Autoscaler", "Operator", "Fixed"}; }
constexpr auto spellings(Framework) { return std::array{"JAX", "PyTorch", "TensorFlow", "Other"}; }
constexpr auto spellings(Architecture) {
  return std::array{"Transformer", "Convolutional", "Sparse", "Other"};
}
constexpr auto spellings(Precision) { return std::array{"fp32", "bf16", "fp16", "fp8"}; }
constexpr auto spellings(Method) { return std::array{"Full", "LoRA", "QLoRA"}; }
constexpr auto spellings(CapacityPolicy) { return std::array{"PreferSpot", "SpotOnly", "OnDemand"}; }
constexpr auto spellings(Rightsizing) { return std::array{"Auto", "Recommend", "Disabled"}; }
constexpr auto spellings(Phase) {
  return std::array{"Pending", "Provisioning", "Running", "Migrating", "Suspended", "Succeeded", "Failed"};
}
constexpr auto spellings(SpeedSource) { return std::array{"Unknown", "Estimated", "Measured"}; }
constexpr auto spellings(AttemptEnd) {
  return std::array{"Finished",  "Moved",      "Paused",  "Preempted", "Failed",   "OutOfMemory",
                    "Suspended", "NotStarted", "Stalled", "Edited",    "Displaced"};
}
constexpr auto spellings(Cause) {
  return std::array{"Crashed",    "LimitExceeded",   "HostOutOfMemory", "ChipsOutOfMemory",
                    "Stalled",    "ImagePullFailed", "CannotStart",     "Unschedulable",
                    "PodRefused", "OverQuota",       "NodeRefused",     "NodePressure",
                    "NodeLost",   "PodRemoved",      "SpotPreempted"};
}
constexpr auto spellings(Fault) { return std::array{"Job", "Node", "Provider"}; }
constexpr auto spellings(Provisioning) { return std::array{"Standard", "Spot", "Preemptible", "FlexStart"}; }
constexpr auto spellings(MovePurpose) { return std::array{"Consolidation", "Maintenance", "Edit"}; }
constexpr auto spellings(StepSignal) { return std::array{"Gauge", "Log"}; }
constexpr auto spellings(SelectorOperator) {
  return std::array{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
}

template <class Enum>
constexpr const char* nameOf(Enum value) {
  return spellings(value).at(static_cast<std::size_t>(value));
}

inline constexpr const char* kCpu = "cpu";

constexpr Family familyOf(std::string_view accelerator) {
  if (accelerator == kCpu) return Family::Cpu;
  return accelerator.starts_with("tpu") ? Family::Tpu : Family::Gpu;
}

// The resource that counts its chips.
constexpr const char* resourceOf(Family family) {
  if (family == Family::Cpu) return kCpu;
  return family == Family::Gpu ? "nvidia.com/gpu" : "google.com/tpu";
}

}  // namespace trimtab::api
