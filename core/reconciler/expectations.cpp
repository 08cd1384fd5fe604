#include "core/reconciler/expectations.h"

namespace trimtab::core {

// A pod that the watch has not shown by then was not created, as when its name was still taken.
constexpr Duration kTimeToShow = 5s;

std::vector<std::string> Expectations::beginBatch(const std::vector<PoolAction>& actions) {
  std::vector<std::string> changed;
  for (const PoolAction& action : actions) {
    if (const auto* removal = std::get_if<RemoveNodes>(&action))
      removing_.insert(removal->names.begin(), removal->names.end());
    if (const auto* placeholders = std::get_if<SetPlaceholders>(&action)) {
      for (const Placeholder& pod : placeholders->remove) {
        if (deleted_.insert(pod.uid).second && pod.bound) changed.push_back(pod.node);
      }
      for (const NewPlaceholder& pod : placeholders->create) unseen_.insert(pod.name);
      if (!placeholders->create.empty()) unseenUntil_ = kNever;
    }
    const auto* hold = std::get_if<HoldNodes>(&action);
    if (hold == nullptr || hold->held) continue;
    for (const std::string& name : hold->names) {
      lifted_.insert(name);
      released_.insert(name);
      changed.push_back(name);
    }
  }
  changed.insert(changed.end(), removing_.begin(), removing_.end());
  return changed;
}

std::vector<std::string> Expectations::endBatch(const std::vector<PoolAction>& actions, bool succeeded,
                                                Time now) {
  std::vector<std::string> changed(removing_.begin(), removing_.end());
  removing_.clear();
  if (unseenUntil_ == kNever) unseenUntil_ = now + kTimeToShow;
  if (unseenUntil_ <= now) unseen_.clear();
  for (const PoolAction& action : actions) {
    const auto* hold = std::get_if<HoldNodes>(&action);
    if (hold == nullptr || hold->held != succeeded) continue;
    for (const std::string& name : hold->names) {
      if (lifted_.erase(name) + (succeeded ? released_.erase(name) : 0) > 0) changed.push_back(name);
    }
  }
  return changed;
}

void Expectations::forget(const std::string& node) {
  lifted_.erase(node);
  released_.erase(node);
}

bool Expectations::isHeld(const std::string& node, bool shownHeld) {
  if (!shownHeld) forget(node);
  return shownHeld && !lifted_.contains(node);
}

}  // namespace trimtab::core
