// What follows from each way in which an attempt can end badly. Retries, back-off, the avoidance of pools and
// the learned preemption rates all come from this one table. docs/researchers/failures.md shows it to users.
#pragma once

#include "api/job_status.h"

namespace trimtab::core {

enum class Remedy {
  UseRetry,    // The job starts again for as long as spec.retries lasts.
  GrowMemory,  // It starts again with more accelerator memory.
  AwaitFix,    // No pool would do better, so it waits at no cost for its owner to mend the cause.
  AwaitQuota,  // It waits at no cost for other pods to give quota back.
  Restart,     // It starts again wherever is best.
  LeavePool,   // It does the same, and leaves the pool if this keeps happening there.
};

struct Consequence {
  api::Fault fault;
  Remedy remedy;
  bool strike = false;  // The cause is likely to recur, so enough of these without progress fail the job.
};

constexpr Consequence consequenceOf(api::Cause cause) {
  using enum api::Cause;
  using api::Fault;
  switch (cause) {
    case Crashed:
    case LimitExceeded:
    case HostOutOfMemory:
    case Stalled:
      return {Fault::Job, Remedy::UseRetry};
    case ChipsOutOfMemory:
      return {Fault::Job, Remedy::GrowMemory};
    case ImagePullFailed:
    case CannotStart:
    case Unschedulable:
    case PodRefused:
      return {Fault::Job, Remedy::AwaitFix, true};
    case OverQuota:
      return {Fault::Job, Remedy::AwaitQuota};
    case NodeRefused:
    case NodePressure:
      return {Fault::Node, Remedy::Restart, true};
    case NodeLost:
      return {Fault::Node, Remedy::LeavePool, true};
    case PodRemoved:
      return {Fault::Node, Remedy::Restart};
    case SpotPreempted:
      break;
  }
  return {Fault::Provider, Remedy::LeavePool};
}

// A VM that goes away is taken to be preempted if it is a spot one.
constexpr api::Cause causeOfLostNode(api::Capacity capacity) {
  return capacity == api::Capacity::Spot ? api::Cause::SpotPreempted : api::Cause::NodeLost;
}

// Returns nothing for an attempt that is running, has finished or was stopped on purpose.
std::optional<api::Cause> causeOf(const api::Attempt& attempt);
std::optional<Consequence> consequenceOf(const api::Attempt& attempt);

// The container reason that the kubelet gives when the kernel kills it for its memory.
inline constexpr const char* kHostOutOfMemory = "OOMKilled";

}  // namespace trimtab::core
