#include "core/capacity/backoff.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab::core {
namespace {

// Every job that waits for the pool repeats the reason in its own status.
constexpr std::size_t kMaxReasonBytes = 400;

// GKE leaves the request for a slice with Compute Engine for this long, whether or not any pod still wants
// it.
constexpr Duration kSliceRequestLasts = 10h;

std::optional<Trouble> reservationTrouble(const planner::Pool& pool, const Tuning& tuning, Time now) {
  const api::CloudReservation& reservation = pool.spec.reservation;
  if (reservation.startTime > now)
    return Trouble{"ReservationNotStarted",
                   "its reservation starts at " + formatTime(*reservation.startTime)};
  if (reservation.endTime && now >= *reservation.endTime)
    return Trouble{
        "ReservationEnded",
        fmt::format("its reservation ended at {}; delete the pool, or set spec.reservation to the next one",
                    formatTime(*reservation.endTime))};
  if (reservation.endTime && now >= *reservation.endTime - pool.leadBeforeEnd(tuning.maintenanceLead))
    return Trouble{"ReservationEnding",
                   fmt::format("its reservation ends at {}, and its jobs move shortly before",
                               formatTime(*reservation.endTime))};
  return std::nullopt;
}

bool isAboutStock(const std::string& why) {
  return std::ranges::any_of(std::array{"out of resources", "RESOURCE_POOL_EXHAUSTED",
                                        "ResourcePoolExhausted", "WaitTimeExceeded", "in backoff"},
                             [&](const char* words) { return why.find(words) != std::string::npos; });
}

std::string withCure(const std::string& why) {
  const bool isQuota = why.find("uota") != std::string::npos || why.find("QUOTA") != std::string::npos;
  return shorten(why, kMaxReasonBytes) +
         (isQuota ? "; raise the project's quota for these chips in the region, or lower spec.maxNodes" : "");
}

}  // namespace

std::optional<Trouble> supplyTrouble(const planner::Pool& pool, const api::PoolStatus& status,
                                     const std::optional<CloudView>& cloud, const Tuning& tuning, Time now) {
  if (auto trouble = reservationTrouble(pool, tuning, now)) return trouble;
  if (!status.refusal.empty()) return Trouble{"PodRefused", status.refusal};
  if (cloud && !cloud->error.empty())
    return Trouble{"CloudUnreachable", "cannot reach the node pool: " + cloud->error};
  if (cloud && cloud->autoscaled) {
    return Trouble{
        "AutoscalingOn",
        "the node pool has autoscaling on, so Trimtab will not resize it; turn that off, or set spec.scaling "
        "to Autoscaler"};
  }
  if (backingOff(status, now)) return Trouble{"BackingOff", status.backoff->message};
  return std::nullopt;
}

PoolSnapshot::Supply supplyOf(const planner::Pool& pool, const api::PoolStatus& status,
                              const std::optional<CloudView>& cloud, const Tuning& tuning, Time now) {
  const Trouble trouble = supplyTrouble(pool, status, cloud, tuning, now).value_or(Trouble{});
  return {.shortage = trouble.message,
          .cloudDown = cloud && !cloud->error.empty(),
          .history = status.history,
          .failures = status.backoff ? status.backoff->failures : 0,
          .queues = pool.traits.autoscaled && (pool.isFlexStart() || status.outstandingUntil),
          .outOfStock = isAboutStock(trouble.message)};
}

bool backingOff(const api::PoolStatus& status, Time now) {
  return status.backoff && now < status.backoff->until;
}

void backOff(PoolDecision& decision, const std::string& why, const Tuning& tuning, Time now) {
  auto& backoff = decision.record.backoff;
  if (backingOff(decision.record, now)) return;
  const int failures = backoff ? backoff->failures + 1 : 1;
  // Asking again costs a job as long as the last refusal took to come, so a slow refusal earns a longer
  // pause.
  const Duration took = now - decision.record.history.requestTime.value_or(now);
  const Duration wait = doubling(tuning.stockoutBackoff, failures, tuning.maxBackoff) + took;
  backoff = api::Backoff{now + wait, failures, withCure(why)};
  decision.events.push_back(
      {true, "BackingOff", fmt::format("Asking for no nodes for {}: {}", formatDuration(wait), why)});
}

const std::string& zoneToTry(const std::vector<std::string>& zones, const api::PoolStatus& status) {
  return zones[static_cast<std::size_t>(status.backoff ? status.backoff->failures : 0) % zones.size()];
}

void checkProvisionTimeout(PoolDecision& decision, const PoolObservation& seen, const Tuning& tuning,
                           Time now) {
  const PoolSnapshot& snapshot = *seen.snapshot;
  const planner::Pool& pool = snapshot.pool();
  auto& outstanding = decision.record.outstandingUntil;
  const bool delivered = std::ranges::count_if(snapshot.nodes(), &NodeView::ready) >= pool.sliceHosts;
  if (outstanding && (delivered || decision.reached(*outstanding, now))) outstanding.reset();
  const auto since = snapshot.shortfall().since;
  if (!since || !decision.reached(*since + pool.nodeTimeout(), now)) return;
  if (pool.isSlice() && !pool.isFlexStart() && seen.scaleUpTriggered && snapshot.nodes().empty()) {
    outstanding = outstanding.value_or(*since + std::max(kSliceRequestLasts, 2 * pool.nodeTimeout()));
    decision.wakeBy(*outstanding);
    return;
  }
  std::vector<std::string> labels;
  labels.reserve(pool.selector.size());
  for (const auto& [key, value] : pool.selector) labels.push_back(fmt::format("{}={}", key, value));
  backOff(decision,
          fmt::format(
              "{} did not come within provisionTimeout ({}); they must be Ready, with {} and the labels {}",
              counted(snapshot.shortfall().count(), "node"), formatDuration(pool.nodeTimeout()),
              counted(pool.chipsPerNode, "chip"), join(labels, ", ")),
          tuning, now);
}

void forgetOldFailures(PoolDecision& decision, const PoolSnapshot& snapshot, const Tuning& tuning, Time now) {
  auto& backoff = decision.record.backoff;
  if (!backoff || !decision.reached(backoff->until, now)) return;
  const Time quiet = backoff->until + tuning.maxBackoff;
  // The count chooses the zone, so it stays while the request that followed the failure is still open.
  if (decision.reached(quiet, now) && snapshot.shortfall().since.value_or(kNever) >= quiet) backoff.reset();
}

}  // namespace trimtab::core
