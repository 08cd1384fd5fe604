// One job or pool as the Reconciler believes it to be. Like the scheduler's assume cache, it takes each
// decision as true before the API server confirms it. The watch runs behind the operator's own writes, so it
// is believed only when it shows a version that those writes did not produce.
#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "core/state/decision.h"

namespace trimtab::core {

template <class Resource, class Action>
class AssumeCache {
 public:
  using Status = decltype(Resource::status);

  // Its status is the latest decision, which may not be stored yet.
  const Resource& resource() const { return resource_; }
  bool hasUnstoredChanges() const { return unstored_; }
  Time storedAt() const { return storedAt_; }
  bool busy() const { return inFlight_ != nullptr; }
  // Whether the status is being written, and so may yet be taken back.
  bool storesStatus() const { return busy() && inFlight_->fallback; }
  // After a batch fails, the object rests until this time.
  Time retryAt() const { return retryAt_; }

  void watched(std::shared_ptr<const Resource> seen) { seen_ = std::move(seen); }

  // Adopts what someone else wrote, and returns whether there was anything. It waits while a batch is in
  // flight, because the version that the batch writes is not known yet.
  bool catchUp() {
    if (busy() || !seen_) return false;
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
    heldNotices.clear();
    return true;
  }

  // Returns the status that it replaces.
  Status assume(Status status) {
    unstored_ = unstored_ || status != resource_.status;
    return std::exchange(resource_.status, std::move(status));
  }

  void assumeFinalizer(const char* name, bool present) {
    std::erase(resource_.meta.finalizers, name);
    if (present) resource_.meta.finalizers.emplace_back(name);
  }

  // A batch that stores the status gives the `fallback` to return to if that fails.
  void beginBatch(std::vector<Action> actions, std::optional<Status> fallback) {
    inFlight_ = std::make_unique<InFlight>(InFlight{std::move(actions), std::move(fallback)});
  }

  // Requires a batch in flight.
  const std::vector<Action>& actionsInFlight() const { return inFlight_->actions; }

  // Requires a batch in flight.
  void endBatch(const std::optional<std::string>& storedVersion, bool succeeded, Time now) {
    const auto batch = std::exchange(inFlight_, nullptr);
    if (storedVersion) {
      confirm(*storedVersion, now);
    } else if (batch->fallback) {
      resource_.status = std::move(*batch->fallback);
    }
    failures_ = succeeded ? 0 : failures_ + 1;
    retryAt_ = succeeded ? Time{} : now + doubling(kFirstRetry, failures_, kMaxRetry);
    if (!succeeded || batch->actions.empty()) return;
    lastActions_ = std::move(batch->actions);
    repeatAt_ = now + kRepeatPause;
  }

  // When these actions may run. Any that were just carried out wait until the watch can show their effect.
  Time mayActAt(const std::vector<Action>& actions) const {
    const auto justDone = [&](const Action& action) { return std::ranges::count(lastActions_, action) > 0; };
    return !actions.empty() && std::ranges::all_of(actions, justDone) ? repeatAt_ : Time{};
  }

  void forgetOldActions(Time now) {
    if (now >= repeatAt_) lastActions_ = std::vector<Action>();
  }

  Time writeSlot;                   // Its turn among the writes that only bring figures up to date.
  std::vector<Notice> heldNotices;  // They belong to a tentative status, and go out when one is stored.

 private:
  // Most failures are conflicts, which the watch resolves within a moment.
  static constexpr Duration kFirstRetry = 250ms;
  // Work resumes this soon after an API server comes back.
  static constexpr Duration kMaxRetry = 10s;
  // A healthy watch shows a write well within this time.
  static constexpr Duration kRepeatPause = 2s;

  struct InFlight {
    std::vector<Action> actions;
    std::optional<Status> fallback;
  };

  void confirm(const std::string& version, Time now) {
    unstored_ = false;
    heldNotices = std::vector<Notice>();
    storedAt_ = now;
    resource_.meta.resourceVersion = version;
    if (versions_.empty() || versions_.back() != version) versions_.push_back(version);
  }

  Resource resource_;
  bool unstored_ = false;
  Time storedAt_;
  std::shared_ptr<const Resource> seen_;
  std::vector<std::string> versions_;  // The version last adopted, then those written since.
  std::unique_ptr<InFlight> inFlight_;
  int failures_ = 0;
  Time retryAt_;
  std::vector<Action> lastActions_;
  Time repeatAt_;
};

}  // namespace trimtab::core
