#include "core/capacity/request_provider.h"

#include <algorithm>
#include <set>

#include "api/names.h"
#include "core/capacity/backoff.h"

namespace trimtab::core {
namespace {

// Deletes every request but those that the chosen allocations name.
void keepOnly(PoolDecision& decision, const PoolSnapshot& snapshot, bool (*keeps)(const Allocation&)) {
  if (snapshot.supply().requests.empty()) return;
  std::set<std::string> named;
  for (const Allocation* each : snapshot.requesters()) {
    if (keeps(*each)) named.insert(api::requestName(each->provisioningRequest, snapshot.pool().name));
  }
  for (const auto& [name, request] : snapshot.supply().requests) {
    if (!named.contains(name)) decision.actions.emplace_back(DeleteRequest{request});
  }
}

}  // namespace

void RequestProvider::advance(PoolDecision& decision, const PoolContext& context) const {
  const PoolSnapshot& snapshot = *context.seen.snapshot;
  keepOnly(decision, snapshot, [](const Allocation& /*each*/) { return true; });
  const auto& requests = snapshot.supply().requests;
  for (const auto& [name, request] : requests) {
    // A refusal in one job's namespace is that job's trouble alone.
    if (request.failure.empty() || request.uid.empty()) continue;
    decision.record.history.requestTime.reset();
    backOff(decision, request.failure, context.tuning, context.now);
  }
  if (backingOff(decision.record, context.now)) return;

  for (const Allocation* each : snapshot.requesters()) {
    const auto lacking = snapshot.shortfall().zoneByJob.find(each->jobUid);
    std::string name = api::requestName(each->provisioningRequest, snapshot.pool().name);
    // Kueue has made a request of its own for a reservation whose nodes it picks.
    if (!each->isReservation() || each->unpinned || lacking == snapshot.shortfall().zoneByJob.end() ||
        requests.contains(name))
      continue;
    const auto& allowed = snapshot.pool().spec.zones;
    decision.actions.emplace_back(CreateRequest{
        std::move(name), each->job, each->jobUid, each->placement.nodes,
        lacking->second.empty() && !allowed.empty() ? zoneToTry(allowed, decision.record) : lacking->second,
        each->demand.requests});
  }
}

void RequestProvider::standDown(PoolDecision& decision, const PoolContext& context) const {
  keepOnly(decision, *context.seen.snapshot, [](const Allocation& each) { return each.isAttempt(); });
}

std::string RequestProvider::leftToDrain(const PoolContext& context) const {
  return context.seen.snapshot->supply().requests.empty() ? "" : "its ProvisioningRequests are being deleted";
}

}  // namespace trimtab::core
