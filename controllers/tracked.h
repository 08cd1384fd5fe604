// One job or pool as the deciding thread knows it. The watch runs behind this operator's own writes, so
// it is believed only when it shows a version that those writes did not produce.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "lifecycle/decision.h"

namespace trimtab::controllers {

template <class Resource, class Action>
class Tracked {
 public:
  using Status = decltype(Resource::status);

  // Its status is the latest decision, which may not be stored yet.
  const Resource& resource() const { return resource_; }
  bool hasUnstoredChanges() const { return unstored_; }
  Time storedAt() const { return storedAt_; }
  bool busy() const { return busy_; }

  void watched(std::shared_ptr<const Resource> seen) { seen_ = std::move(seen); }

  // Takes over what someone else wrote, if anything. True if it did.
  bool catchUp() {
    if (busy_ || !seen_) return false;
    const auto seen = std::exchange(seen_, nullptr);
    const auto own = std::ranges::find(versions_, seen->meta.resourceVersion);
    if (own != versions_.end()) {
      versions_.erase(versions_.begin(), own);
      return false;
    }
    resource_ = *seen;
    unstored_ = false;
    versions_ = {resource_.meta.resourceVersion};
    retryAt_ = {};
    untold.clear();
    return true;
  }

  // Returns the status that it replaces, which differs from the stored one in nothing that anything rests on.
  Status decided(Status status) {
    unstored_ = unstored_ || status != resource_.status;
    return std::exchange(resource_.status, std::move(status));
  }

  void beginBatch() { busy_ = true; }
  void stored(const std::string& version, Time now) {
    unstored_ = false;
    untold = std::vector<lifecycle::Event>();
    storedAt_ = now;
    resource_.meta.resourceVersion = version;
    if (versions_.empty() || versions_.back() != version) versions_.push_back(version);
  }
  void notStored(Status replaced) { resource_.status = std::move(replaced); }
  void endBatch(bool succeeded, const std::vector<Action>& actions, Time now) {
    busy_ = false;
    failures_ = succeeded ? 0 : failures_ + 1;
    retryAt_ = succeeded ? Time{} : now + doubling(kFirstRetry, failures_, kLongestRetry);
    if (succeeded && !actions.empty())
      std::tie(lastActions_, repeatAt_) = std::pair(actions, now + kRepeatPause);
  }

  Time retryAt() const { return retryAt_; }
  // When these actions may run. Those just carried out wait, to give the watch time to show their effect.
  Time mayActAt(const std::vector<Action>& actions) const {
    const auto justDone = [&](const Action& action) { return std::ranges::count(lastActions_, action) > 0; };
    return !actions.empty() && std::ranges::all_of(actions, justDone) ? repeatAt_ : Time{};
  }

  Time turnToStore;                      // its place in the line of writes that only bring figures up to date
  std::vector<lifecycle::Event> untold;  // of a tentative record

 private:
  static constexpr Duration kFirstRetry = 250ms;
  static constexpr Duration kLongestRetry = 10s;
  static constexpr Duration kRepeatPause = 2s;

  Resource resource_;
  bool unstored_ = false;
  Time storedAt_;
  std::shared_ptr<const Resource> seen_;
  std::vector<std::string> versions_;  // the one adopted last, then those written since
  bool busy_ = false;
  int failures_ = 0;
  Time retryAt_;
  std::vector<Action> lastActions_;
  Time repeatAt_;
};

}  // namespace trimtab::controllers
