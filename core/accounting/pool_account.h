// Works out a pool's bill from the VMs that it has had.
#pragma once

#include "core/accounting/journal.h"
#include "core/capacity/pool_observation.h"
#include "core/planner/ranking.h"

namespace trimtab::core {

// Kubernetes cuts its times to the second, so the best guess of the real one is the middle of that second.
inline Time midSecond(Time cut) { return cut + 500ms; }

struct PoolSample {
  const PoolSnapshot& snapshot;
  const std::optional<CloudView>& cloud;
  // Returns when the cluster autoscaler asked for nodes, since it last failed to get any. The earliest is
  // first.
  std::function<std::vector<Time>()> scaleUps;
};

// How a node's last job left it.
struct LastUse {
  Time end;                // It is kNever if the job was there until an unknown time.
  bool disrupted = false;  // Kubernetes took the pod away, as it does when a VM is preempted.
};
using LastUses = std::map<std::string, LastUse>;  // The key is the stableHash() of the node's name.

class PoolAccount {
 public:
  // The cursor holds at the time `at`.
  PoolAccount(api::PoolCursor cursor, Time at) : cursor_(std::move(cursor)), at_(at) {}

  // Takes in the pool as it is now, and returns whether that differs from before.
  bool observe(const PoolSample& seen, const planner::Assumptions& assumed, Journal& journal, Time now);
  // The same, for the first look after a time in which nobody watched.
  void catchUp(const PoolSample& seen, const planner::Assumptions& assumed, const LastUses& lastUses,
               Journal& journal, Time now);
  // Bills the time up to `to`, in which nothing has changed.
  void advance(Journal& journal, Time to);

  api::PoolCursor& cursor() { return cursor_; }
  const api::PoolCursor& cursor() const { return cursor_; }
  HourlyRate rate() const {
    return cursor_.nodeRate * std::max(static_cast<int>(cursor_.vms.size()), cursor_.reserved);
  }

 private:
  Duration bootUntil(Time joined, const PoolSample& seen, const planner::Assumptions& assumed);
  Duration usualBoot(const PoolSample& seen, const planner::Assumptions& assumed) const;
  void chargeOtherPods(Journal& journal, Time to) const;
  void take(const PoolSample& seen, Time now);

  api::PoolCursor cursor_;
  Time at_;
  std::tuple<std::size_t, std::size_t, std::int64_t, HourlyRate, HourlyRate, int, api::Capacity> summary_;
};

}  // namespace trimtab::core
