#include "core/capacity/idle_spend.h"

#include <algorithm>

namespace trimtab::core {
namespace {

// A job stops paying when its pods end, but its chips were taken for busy until that was seen. Nothing is
// known of a node that has gone since.
void addUnseenIdleTime(api::PoolStatus& status, const PoolObservation& seen) {
  const auto counted = status.releaseTime;
  for (const api::Attempt& attempt : seen.lateReleases) {
    if (attempt.releaseTime <= counted) continue;
    const auto nodes = std::ranges::count_if(
        attempt.nodeNames, [&](const std::string& name) { return seen.snapshot->node(name) != nullptr; });
    status.idleMeter.settled +=
        seen.snapshot->pool().rateFor(static_cast<int>(nodes) * attempt.placement.chipsPerPod()) *
        (*attempt.releaseTime - *attempt.endTime);
    status.releaseTime = std::max(status.releaseTime, attempt.releaseTime);
  }
}

}  // namespace

int reservedNodes(const planner::Pool& pool) {
  return pool.spec.capacity == api::Capacity::Reserved && (pool.spec.maxNodes || pool.isSlice())
             ? pool.maxNodes
             : 0;
}

std::vector<const InstanceView*> bootingInstances(const PoolSnapshot& snapshot,
                                                  const std::optional<CloudView>& cloud) {
  std::vector<const InstanceView*> booting;
  if (!cloud) return booting;
  for (const InstanceView& instance : cloud->instances) {
    if (!instance.deleting && !instance.elsewhere && instance.error.empty() &&
        snapshot.node(instance.name) == nullptr)
      booting.push_back(&instance);
  }
  return booting;
}

HourlyRate idleRate(const PoolSnapshot& snapshot, const std::optional<CloudView>& cloud) {
  const auto billed = std::ssize(snapshot.nodes()) + std::ssize(bootingInstances(snapshot, cloud));
  return snapshot.pool().rateFor(static_cast<int>(billed) * snapshot.pool().chipsPerNode -
                                 snapshot.busyChips());
}

void meterIdleTime(api::PoolStatus& status, const PoolObservation& seen, Time now) {
  for (const RateChange& change : seen.idleRates) {
    if (change.at >= status.idleMeter.since) status.idleMeter.changeRate(change.rate, change.at);
  }
  status.idleMeter.changeRate(idleRate(*seen.snapshot, seen.cloud), now);
  addUnseenIdleTime(status, seen);
}

}  // namespace trimtab::core
