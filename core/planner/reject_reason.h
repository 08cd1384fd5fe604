// Why a job cannot take a placement now.
#pragma once

#include <string>

namespace trimtab::planner {

enum class RejectReason {
  None,
  NotWorthIt,  // It would save too little to justify a change of size.
  TooSlow,     // It would endanger the deadline.

  // These pass without anyone changing the job.
  Busy,              // Other jobs use the pool's chips, or are ahead in its queue.
  AwaitsKueue,       // Kueue has no quota for it now, or must first make room.
  AwaitsOwnQuota,    // Kueue would have quota for it if the job gave up its live attempt's.
  AwaitsCloud,       // Its nodes must first come out of the cloud's queue, which may take days.
  NoSuitableNode,    // The free nodes do not suit the pod, and neither would new ones.
  Stockout,          // The pool cannot supply new nodes.
  CloudUnreachable,  // Trimtab cannot read the pool's node pool.
  Paused,            // An admin has paused the pool, or its cluster is out of reach.
  OverQuota,         // Other pods use the namespace's ResourceQuota.
  Avoided,           // The job has recently failed to start or to advance in this pool.

  OverBudget,  // Too little of spec.goal.budgetUSD is left.
  PodRefused,  // The API server or the kubelet would refuse the pod.
  NoPrice,     // The pool has no price.
  Unfit,       // The job's spec and the pool's spec rule each other out.
};

struct Objection {
  RejectReason reason = RejectReason::None;
  std::string why;  // It is written for the job's owner.
};

// Whether a job can simply wait for the reason to pass.
constexpr bool isTemporary(RejectReason reason) {
  return reason >= RejectReason::Busy && reason < RejectReason::OverBudget;
}

constexpr bool awaitsKueue(RejectReason reason) {
  return reason == RejectReason::AwaitsKueue || reason == RejectReason::AwaitsOwnQuota;
}
// Whether the job could run there, now or after a wait.
constexpr bool isAttainable(RejectReason reason) { return reason < RejectReason::OverBudget; }

// Orders reasons from the easiest to overcome to the hardest. The temporary ones are all equally hard.
constexpr int severityOf(RejectReason reason) {
  return static_cast<int>(isTemporary(reason) ? RejectReason::Busy : reason);
}

}  // namespace trimtab::planner
