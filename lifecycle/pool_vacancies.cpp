// The part of a pool's book that finds nodes whose jobs would fit on fuller ones.
#include <algorithm>

#include "lifecycle/pool_book.h"

namespace trimtab::lifecycle {

// It stays whatever Trimtab moves.
bool PoolBook::isAnchored(const Slot& slot) const {
  return slot.node.foreignPods || slot.node.keep ||
         std::ranges::any_of(slot.loadByJob, [](const auto& each) { return !each.second.movable; });
}

// Jobs flow one way only, so that two nodes never swap theirs.
bool PoolBook::mayTakeFrom(const Slot& host, const Slot& source) const {
  const auto emptiness = [&](const Slot& slot) {
    return std::pair(freeChips(slot, ""), std::string_view(slot.node.name));
  };
  return !host.node.name.empty() && &host != &source && !vacating_.contains(host.node.name) &&
         (isAnchored(host) || (!host.loadByJob.empty() && emptiness(host) < emptiness(source)));
}

PoolBook::Packing PoolBook::packBeside(const Claim& claim) const {
  Packing best{.mayGrow = false};
  if (!slotByName_.contains(claim.vacates)) return best;
  const Slot& source = slots_[slotByName_.at(claim.vacates)];
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const Slot& host = slots_[index];
    if (mayTakeFrom(host, source) &&
        hasRoom(host, claim.jobUid, claim.placement.chipsPerPod(), claim.demand) &&
        (best.slots.empty() || freeChips(host, "") < freeChips(slots_[best.slots.front()], "")))
      best = {{index}, host.node.zone};
  }
  return best;
}

std::optional<Vacancy> PoolBook::vacancyOf(const std::string& node) const {
  if (!slotByName_.contains(node)) return std::nullopt;
  const Slot& source = slots_[slotByName_.at(node)];
  if (isAnchored(source) || 2 * freeChips(source, "") < pool_->chipsPerNode) return std::nullopt;

  // Hosts as they would be with the jobs moved so far.
  std::map<std::size_t, Slot> filled;
  const auto hostFor = [&](const std::string& jobUid, const Load& moved) -> Slot* {
    const auto suits = [&](std::size_t index) {
      return mayTakeFrom(slots_[index], source) &&
             hasRoom(filled.contains(index) ? filled.at(index) : slots_[index], jobUid, moved.chips,
                     moved.demand);
    };
    std::optional<std::size_t> best;
    for (const auto& [zone, shelf] : shelfByZone_) {
      for (const std::size_t index : fullest(shelf, false, moved.chips, 1, suits)) {
        if (!best || shelfPlaceOf(index) < shelfPlaceOf(*best)) best = index;
      }
    }
    return best ? &filled.try_emplace(*best, slots_[*best]).first->second : nullptr;
  };

  Vacancy vacancy{.hostsUntil = kNever};
  for (const auto& [uid, load] : source.loadByJob) {
    vacancy.lastFinish = std::max(vacancy.lastFinish, load.eta);
    if (granted_.contains(uid)) continue;
    Slot* host = hostFor(uid, load);
    if (host == nullptr) return std::nullopt;
    Time busyUntil = host->node.foreignPods || host->node.keep ? kNever : Time{};
    for (const auto& [other, resident] : host->loadByJob) busyUntil = std::max(busyUntil, resident.eta);
    vacancy.hostsUntil = std::min(vacancy.hostsUntil, busyUntil);
    vacancy.chipsToMove += load.chips;
    host->loadByJob[uid] = {load.chips, load.demand};
  }
  return vacancy;
}

}  // namespace trimtab::lifecycle
