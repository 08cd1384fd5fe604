#include "core/scheduler/free_node_index.h"

#include <fmt/core.h>

namespace trimtab::core {
namespace {

FreeNodeIndex::Position positionOf(const NodeInfo& node) {
  return {node.planned(), node.freeChips(), !node.isParked(), node.key()};
}

// No node's name can have a tilde, and it sorts after every character that a name can have.
std::string plannedKey(int number) { return fmt::format("~{:08}", number); }

}  // namespace

const NodeInfo* FreeNodeIndex::find(const std::string& key) const {
  const auto found = byKey_.find(key);
  return found == byKey_.end() ? nullptr : &found->second;
}

FreeNodeIndex::Nodes FreeNodeIndex::fullest(const Zone& zone, bool planned, int chips, int count,
                                            const std::function<bool(const NodeInfo*)>& wanted) {
  Nodes found;
  for (auto each = zone.lower_bound({planned, chips, false, ""});
       each != zone.end() && each->second->planned() == planned && std::ssize(found) < count; ++each) {
    if (wanted(each->second)) found.push_back(each->second);
  }
  return found;
}

void FreeNodeIndex::insert(const NodeView& node, const std::string& key) {
  const NodeInfo& info = byKey_.try_emplace(key, *pool_, node, key).first->second;
  byZone_[info.domain()].emplace(positionOf(info), &info);
}

void FreeNodeIndex::erase(const std::string& key) {
  const auto found = byKey_.find(key);
  if (found == byKey_.end()) return;
  const auto zone = byZone_.find(found->second.domain());
  zone->second.erase(positionOf(found->second));
  if (zone->second.empty()) byZone_.erase(zone);
  byKey_.erase(found);
}

std::string FreeNodeIndex::plan(const std::string& zone) {
  std::string key = plannedKey(planned_++);
  insert({.zone = zone}, key);
  return key;
}

void FreeNodeIndex::keepPlanned(int count) {
  while (planned_ > count) erase(plannedKey(--planned_));
}

void FreeNodeIndex::change(const std::string& key, void (NodeInfo::*edit)(const Allocation&),
                           const Allocation& allocation) {
  const auto found = byKey_.find(key);
  if (found == byKey_.end()) return;
  NodeInfo& node = found->second;
  Zone& zone = byZone_.at(node.domain());
  auto entry = zone.extract(positionOf(node));
  (node.*edit)(allocation);
  entry.key() = positionOf(node);
  zone.insert(std::move(entry));
}

}  // namespace trimtab::core
