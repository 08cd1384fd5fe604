#include "core/scheduler/queue.h"

#include <algorithm>

namespace trimtab::core {
namespace {

// Every pool has the same order, so two multislice jobs never yield to each other.
using Order = std::tuple<std::int64_t, Time, std::string_view>;

Order orderOf(const Allocation* each) { return {-std::int64_t{each->priority}, each->turn, each->jobUid}; }
Order orderOf(const Request& request) {
  return {-std::int64_t{request.priority}, *request.turn, request.jobUid};
}
constexpr auto kOrder = [](const Allocation* each) { return orderOf(each); };

std::size_t countBefore(const Queue::Entries& entries, const Request& request) {
  return static_cast<std::size_t>(std::ranges::lower_bound(entries, orderOf(request), {}, kOrder) -
                                  entries.begin());
}

bool binds(const Allocation& other, const Request& request) {
  return request.turn && other.jobUid != request.jobUid && orderOf(&other) < orderOf(request) &&
         (other.claim->bindsEquals || other.priority > request.priority) &&
         request.end > other.claim->backfillUntil;
}

bool names(const std::vector<std::string>& list, const std::string& name) {
  return std::ranges::count(list, name) > 0;
}

// A victim's next attempt is no victim, though the reservation names only the job.
bool displaces(const Allocation& claimant, const Allocation& attempt) {
  const auto claimed = [&](const std::string& node) { return names(claimant.claim->nodeNames, node); };
  return attempt.isAttempt() && attempt.since <= claimant.since &&
         names(claimant.claim->victims, attempt.jobUid) && std::ranges::any_of(attempt.nodeNames, claimed);
}

// Returns the chips of the node that will be free when the claim falls due, apart from the request's.
int chipsLeftFor(const Allocation& claimant, const NodeInfo& node, const Request& request) {
  int chips = node.freeChips();
  for (const auto& [uid, load] : node.loads()) {
    const auto leavesInTime = [&](const Allocation* each) {
      return displaces(claimant, *each) || (each->eta && each->eta <= claimant.claim->backfillUntil);
    };
    if (uid == request.jobUid || std::ranges::all_of(load.allocations, leavesInTime)) chips += load.chips;
  }
  return chips - request.placement.chipsPerPod();
}

}  // namespace

void Queue::add(const Allocation& allocation) {
  const auto insert = [&](Entries& entries) {
    entries.insert(std::ranges::upper_bound(entries, orderOf(&allocation), {}, kOrder), &allocation);
  };
  if (allocation.isQueued()) insert(waiting_);
  if (allocation.patient) insert(patient_);
  if (allocation.claim) insert(claims_);
}

void Queue::remove(const Allocation& allocation) {
  const auto erase = [&](Entries& entries) {
    const auto alike = std::ranges::equal_range(entries, orderOf(&allocation), {}, kOrder);
    if (const auto found = std::ranges::find(alike, &allocation); found != alike.end()) entries.erase(found);
  };
  if (allocation.isQueued()) erase(waiting_);
  if (allocation.patient) erase(patient_);
  if (allocation.claim) erase(claims_);
}

std::size_t Queue::countAhead(const Request& request) const { return countBefore(waiting_, request); }

std::size_t Queue::countPatientAhead(const Request& request) const { return countBefore(patient_, request); }

Queue::Entries Queue::claimsAhead(const Request& request) const {
  Entries ahead;
  std::ranges::copy_if(claims_, std::back_inserter(ahead),
                       [&](const Allocation* each) { return binds(*each, request); });
  return ahead;
}

const Allocation* Queue::claimAgainst(const Request& request, const NodeInfo& node) const {
  if (request.keepsOwnNodes && node.loads().contains(request.jobUid)) return nullptr;
  int claimed = 0;
  for (const Allocation* other : claims_) {
    if (!binds(*other, request) || !names(other->claim->nodeNames, node.key())) continue;
    claimed += other->placement.chipsPerPod();
    if (chipsLeftFor(*other, node, request) < claimed) return other;
  }
  return nullptr;
}

int Queue::newNodesClaimed(const Request& request, const FreeNodeIndex& index) const {
  const auto exists = [&](const std::string& name) { return index.find(name) != nullptr; };
  int nodes = 0;
  for (const Allocation* other : claimsAhead(request))
    nodes += std::max(
        0, other->placement.nodes - static_cast<int>(std::ranges::count_if(other->claim->nodeNames, exists)));
  return nodes;
}

const Allocation* Queue::displacerOf(const Allocation& attempt) const {
  const auto found =
      std::ranges::find_if(claims_, [&](const Allocation* each) { return displaces(*each, attempt); });
  return found == claims_.end() ? nullptr : *found;
}

bool Queue::isBeingCleared(const std::string& node) const {
  return std::ranges::any_of(claims_, [&](const Allocation* each) {
    return each->isReservation() && names(each->claim->nodeNames, node);
  });
}

}  // namespace trimtab::core
