#include "core/accounting/pool_account.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "core/capacity/idle_spend.h"
#include "core/planner/stock.h"

namespace trimtab::core {
namespace {

int reservedAt(const planner::Pool& pool, Time now) {
  const api::CloudReservation& reservation = pool.spec.reservation;
  return reservation.startTime <= now && now < reservation.endTime.value_or(kNever) ? reservedNodes(pool) : 0;
}

HourlyRate otherPodsRate(const PoolSnapshot& snapshot) {
  int chips = 0;
  for (const NodeView& node : snapshot.nodes()) chips += node.foreignChips - node.strayChips;
  return snapshot.pool().rateFor(chips);
}

// It changes whenever the account should, and is far quicker to make than the list of VMs.
auto summaryOf(const PoolSample& seen, Time now) {
  const planner::Pool& pool = seen.snapshot.pool();
  std::int64_t births = 0;
  for (const NodeView& node : seen.snapshot.nodes())
    births += node.created.value_or(Time{}).time_since_epoch().count();
  return std::tuple(seen.snapshot.nodes().size(), bootingInstances(seen.snapshot, seen.cloud).size(), births,
                    pool.rateFor(pool.chipsPerNode), otherPodsRate(seen.snapshot), reservedAt(pool, now),
                    pool.spec.capacity);
}

Time joinTimeOf(const NodeView& node) { return midSecond(node.created.value_or(Time{})); }

// Nothing records when a node went. It was there for its last job, and an autoscaler then waits before it
// removes one.
Time goneAt(const std::string& vm, const LastUses& lastUses, Duration wait, Time from, Time now) {
  const auto used = lastUses.find(vm);
  if (used == lastUses.end()) return std::min(now, from + wait / 2);
  const Time end = used->second.end;
  return end == kNever ? from + (now - from) / 2 : std::clamp(end + wait, from, now);
}

}  // namespace

void PoolAccount::take(const PoolSample& seen, Time now) {
  const planner::Pool& pool = seen.snapshot.pool();
  summary_ = summaryOf(seen, now);
  at_ = std::max(at_, now);
  cursor_.key = {
      .use = pool.spec.capacity == api::Capacity::Reserved ? api::Use::UnusedReservation : api::Use::Idle,
      .pool = pool.name,
      .accelerator = pool.accelerator,
      .capacity = api::nameOf(pool.spec.capacity),
      .region = planner::regionOf(pool),
      .cluster = pool.spec.cluster};
  cursor_.nodeRate = pool.rateFor(pool.chipsPerNode);
  cursor_.chipsPerNode = pool.chipsPerNode;
  cursor_.reserved = reservedAt(pool, now);
  cursor_.otherPods = otherPodsRate(seen.snapshot);
  cursor_.vms.clear();
  for (const NodeView& node : seen.snapshot.nodes()) cursor_.vms.push_back(stableHash(node.name));
  for (const InstanceView* instance : bootingInstances(seen.snapshot, seen.cloud))
    cursor_.vms.push_back(stableHash(instance->name));
  std::ranges::sort(cursor_.vms);
}

void PoolAccount::chargeOtherPods(Journal& journal, Time to) const {
  if (cursor_.otherPods <= HourlyRate{}) return;
  api::LedgerKey key = cursor_.key;
  key.use = api::Use::OtherPods;
  const Money cost = cursor_.otherPods * (to - at_);
  journal.charge(key, {cost, cost, cost.usd() / cursor_.nodeRate.usd() * cursor_.chipsPerNode}, at_, to);
}

void PoolAccount::advance(Journal& journal, Time to) {
  if (to < at_ || cursor_.key.pool.empty()) return;
  journal.bill(cursor_.key.pool, rate() * (to - at_), at_, to);
  chargeOtherPods(journal, to);
  at_ = to;
}

// Only a Node shows that an autoscaler has got a VM, so the VM's time before that is entered afterwards.
Duration PoolAccount::bootUntil(Time joined, const PoolSample& seen, const planner::Assumptions& assumed) {
  const planner::Pool& pool = seen.snapshot.pool();
  if (!pool.traits.elastic) return 0s;
  // The time in Google's queue is free.
  const Duration longest = seen.snapshot.supply().queues ? assumed.boot : pool.spec.provisionTimeout;
  for (const Time asked : pool.traits.autoscaled ? seen.scaleUps() : std::vector<Time>{}) {
    // An Event's time is cut to the second, and the VM comes a moment after it.
    const Time created = asked + 1s;
    if (created <= cursor_.lastJoin || created > joined) continue;
    cursor_.boot = std::min(joined - created, longest);
    break;
  }
  cursor_.lastJoin = std::max(cursor_.lastJoin, joined);
  return std::min(longest, usualBoot(seen, assumed));
}

Duration PoolAccount::usualBoot(const PoolSample& seen, const planner::Assumptions& assumed) const {
  if (cursor_.boot > 0s) return cursor_.boot;
  return fromSeconds(seen.snapshot.supply().history.bootSeconds.value_or(inSeconds(assumed.boot)));
}

bool PoolAccount::observe(const PoolSample& seen, const planner::Assumptions& assumed, Journal& journal,
                          Time now) {
  if (summaryOf(seen, now) == summary_) return false;
  advance(journal, now);
  const std::vector<std::string> before = std::exchange(cursor_.vms, {});
  take(seen, now);
  // A reserved node costs nothing more for existing, and an old one that has only now come to match was not
  // booting.
  const auto joined = std::ranges::count_if(seen.snapshot.nodes(), [&](const NodeView& node) {
    return cursor_.reserved == 0 && joinTimeOf(node) + api::kClockSkew >= now &&
           !std::ranges::binary_search(before, stableHash(node.name));
  });
  if (joined == 0) return true;
  const Duration boot = bootUntil(now, seen, assumed);
  journal.bill(cursor_.key.pool, cursor_.nodeRate * static_cast<double>(joined) * boot, now - boot, now);
  return true;
}

void PoolAccount::catchUp(const PoolSample& seen, const planner::Assumptions& assumed,
                          const LastUses& lastUses, Journal& journal, Time now) {
  const planner::Pool& pool = seen.snapshot.pool();
  const Time from = std::min(at_, now);
  // A new price counts from when an operator has seen it, as it does for jobs.
  const HourlyRate nodeRate = cursor_.key.pool.empty() ? pool.rateFor(pool.chipsPerNode) : cursor_.nodeRate;
  const auto bill = [&](int count, Time start, Time end) {
    if (end > start) journal.bill(pool.name, nodeRate * count * (end - start), start, end);
  };
  cursor_.otherPods = std::min(cursor_.otherPods, otherPodsRate(seen.snapshot));
  chargeOtherPods(journal, std::max(at_, now));
  if (const api::CloudReservation& reservation = pool.spec.reservation; reservedNodes(pool) > 0) {
    bill(reservedNodes(pool), std::max(from, reservation.startTime.value_or(from)),
         std::min(now, reservation.endTime.value_or(now)));
    return take(seen, now);
  }

  std::multiset<std::string> missing(cursor_.vms.begin(), cursor_.vms.end());
  std::vector<const NodeView*> nodes;
  for (const NodeView& node : seen.snapshot.nodes()) nodes.push_back(&node);
  std::ranges::sort(nodes, {}, &NodeView::created);
  for (const NodeView* node : nodes) {
    const std::string vm = stableHash(node->name);
    const bool known = missing.erase(vm) > 0;
    const Time joined = std::min(now, joinTimeOf(*node));
    if (joined <= from || (known && !lastUses.contains(vm))) {
      bill(1, from, now);
      continue;
    }
    // A spot VM comes back under its old name.
    const Time created = joined - bootUntil(joined, seen, assumed);
    const Time lost = known ? goneAt(vm, lastUses, 0s, from, std::max(from, created)) : from;
    bill(1, from, lost);
    // An autoscaler's VM is not counted while it boots, so that time may lie before the last entry.
    bill(1, pool.traits.autoscaled && !known ? created : std::max(lost, created), now);
  }
  for (const InstanceView* instance : bootingInstances(seen.snapshot, seen.cloud)) {
    if (missing.erase(stableHash(instance->name)) > 0) bill(1, from, now);
  }
  const Duration wait = pool.traits.autoscaled ? planner::idleTimeOf(pool, assumed) : 0s;
  for (const std::string& vm : missing) {
    // A preempted VM is replaced, and the autoscaler's wait begins once the new one has booted.
    const bool replaced = pool.traits.autoscaled && pool.spec.capacity == api::Capacity::Spot &&
                          lastUses.contains(vm) && lastUses.at(vm).disrupted;
    bill(1, from, goneAt(vm, lastUses, wait + (replaced ? usualBoot(seen, assumed) : 0s), from, now));
  }
  take(seen, now);
}

}  // namespace trimtab::core
